# shellcheck shell=bash
# Fetches Debian packages of any release and architecture into the cache, and leaves the
# machine's own package state alone.
: "${cache:?}"

debian_mirror() {
	local mirror=${DEBIAN_MIRROR:-}
	if [[ -z $mirror ]]; then
		# shellcheck disable=SC2016 # apt expands it.
		mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
	fi
	[[ $mirror ]] || die "no Debian mirror in apt's sources: run apt-get update, or set DEBIAN_MIRROR"
	echo "$mirror"
}

# private_apt RELEASE ARCHITECTURE PROGRAM ARGUMENT...
private_apt() {
	local state=$cache/apt/$1-$2
	"$3" -q -o Dir::State="$state" -o Dir::State::status=/dev/null -o Dir::Cache="$state" \
		-o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=/dev/null \
		-o APT::Architecture="$2" -o APT::Architectures="$2" -o Acquire::Languages=none \
		-o APT::Sandbox::User="$(id -un)" -o Debug::NoLocking=1 "${@:4}"
}

# update_private_apt RELEASE ARCHITECTURE
update_private_apt() {
	local state=$cache/apt/$1-$2 mirror
	mirror=$(debian_mirror)
	rm -rf "$state/archives"
	mkdir -p "$state/lists/partial" "$state/archives/partial"
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $1 main" \
		>"$state/sources.list"
	private_apt "$1" "$2" apt-get -qq update
}

# fetch_kernel RELEASE ARCHITECTURE FILE
fetch_kernel() (
	local package
	say "fetching the $2 kernel of Debian $1"
	update_private_apt "$1" "$2"
	package=$(private_apt "$1" "$2" apt-cache depends "linux-image-cloud-$2" |
		grep -o 'linux-image-[0-9].*')
	cd "$cache/apt/$1-$2/archives" || exit
	private_apt "$1" "$2" apt-get -qq download "$package"
	dpkg-deb --fsys-tarfile ./*.deb | tar -xO --wildcards '*/vmlinuz-*' >"$3.partial"
	rm ./*.deb
	mv "$3.partial" "$3"
)

# fetch_packages ARCHITECTURE FOLDER PACKAGE...
# Unpacks them with all that they depend on, except the C library: the compiler brings its own.
fetch_packages() {
	local architecture=$1 folder=$2 archive link
	shift 2
	say "fetching $architecture packages: $*"
	update_private_apt bookworm "$architecture"
	private_apt bookworm "$architecture" apt-get -qq install -y --download-only \
		--no-install-recommends "$@"
	rm -rf "$folder.partial"
	mkdir -p "$folder.partial"
	for archive in "$cache/apt/bookworm-$architecture"/archives/*.deb; do
		case ${archive##*/} in
		libc6* | libc-* | libgcc-* | linux-libc-dev*) ;;
		*) dpkg-deb -x "$archive" "$folder.partial" ;;
		esac
	done
	find "$folder.partial" -type l -lname '/*' | while read -r link; do
		ln -sfn "$folder$(readlink "$link")" "$link"
	done
	mv "$folder.partial" "$folder"
}
