# shellcheck shell=bash
# Sourced by every script.
set -euo pipefail

repository=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/stackprof-bpf
export repository cache

say() {
	echo "${0##*/}: $*" >&2
}

die() {
	say "$@"
	exit 1
}

# Prints the comment at the top of the running script.
usage() {
	sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0" >&2
	exit 2
}

as_root() {
	if ((EUID == 0)); then
		"$@"
	else
		sudo "$@"
	fi
}

build() {
	make -s -C "$repository" -j "$(nproc)" "$@" >&2
}

# The GNU name of a Debian architecture.
triplet_of() {
	case $1 in
	amd64) echo x86_64-linux-gnu ;;
	arm64) echo aarch64-linux-gnu ;;
	*) die "$1 is not supported; only amd64 and arm64 are" ;;
	esac
}
