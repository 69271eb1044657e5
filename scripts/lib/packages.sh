# shellcheck shell=bash disable=SC2034
# What each job needs. "COMMAND:PACKAGE" is installed only if COMMAND is not on the PATH, and
# "A|B" stands for the first of the two that the distribution has.

# A build for a guest of the other architecture unpacks these too.
library_packages=(
	libbpf-dev libelf-dev libdw-dev libiberty-dev libxxhash-dev
	libzstd-dev liblzma-dev libdeflate-dev libncurses-dev libmd-dev libzydis-dev
	libcurl4-openssl-dev libisal-dev
)

build_packages=(make gcc libc6-dev clang 'bpftool|linux-tools-generic' "${library_packages[@]}")

deb_packages=(dpkg-dev)

test_packages=(
	libcmocka-dev python3 python3-dev python3-pytest
	g++ ld.gold:binutils-gold lld mold llvm musl-tools dwz debuginfod libc6-dbg
	redis-server redis-tools xz-utils perl openssl
	ghc ghc-prof libghc-ghc-events-dev shellcheck pandoc
	strace time tmux zsh zstd man-db chromium chromium-driver python3-selenium netbase
	python3-pip python3-grpcio python3-yaml systemd "${deb_packages[@]}"
	go:golang-go rustc:rustc node:nodejs javac:default-jdk-headless npm:npm
)

# From PyPI, into build/python. OpenTelemetry's own decoder checks our requests.
test_python_packages=(opentelemetry-proto==1.46.2)

lint_packages=('clang-format-14|clang-format' clang-tidy shellcheck python3-venv libcmocka-dev npm:npm)

bench_packages=(
	python3-pytest python3-grpcio iproute2 'linux-perf|linux-tools-generic' redis-server redis-tools
	bpftrace postgresql nginx-light wrk sqlite3 openssl xz-utils ruby ffmpeg go:golang-go node:nodejs
)

fuzz_packages=(libclang-rt-dev llvm xz-utils)

guest_packages=(qemu-system-x86 qemu-system-arm cpio debian-archive-keyring python3-pytest)
if [[ $(dpkg --print-architecture) == amd64 ]]; then
	guest_packages+=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross)
else
	guest_packages+=(gcc-x86-64-linux-gnu libc6-dev-amd64-cross)
fi
