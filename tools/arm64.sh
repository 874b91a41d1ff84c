# shellcheck shell=bash
# Building for arm64 on another CPU, and what `./dev test --arm64` boots.

# unpack_deb FILE ROOT: it also leaves there what dpkg-query reads, and the package's shlibs.
unpack_deb() {
	local name=${1##*/} records=$2/var/lib/dpkg
	name=${name%%_*}
	mkdir -p "$records/info"
	dpkg-deb --fsys-tarfile "$1" | tar -xvC "$2" --keep-directory-symlink --no-same-owner |
		sed 's|^\.||; s|\(.\)/$|\1|; s|^/$|/.|' >"$records/info/$name.list"
	printf '%s\nStatus: install ok installed\n\n' "$(dpkg-deb --field "$1")" >>"$records/status"
	dpkg-deb --info "$1" shlibs >"$records/info/$name.shlibs" 2>/dev/null || true
}

# unpack_arm64 FOLDER RELEASE PACKAGE...: those of Debian's, with all that they depend on. They are
# only unpacked, by an apt that has a state of its own.
unpack_arm64() {
	local folder=$PWD/$1 state=$PWD/build/arm64/apt-$2 uri deb link
	[[ $(cat "$folder.packages" 2>/dev/null) != "${*:2}" ]] || return 0
	echo "dev: unpacking arm64 packages of Debian $2 into $1" >&2
	rm -rf "$folder" "$state/archives"
	mkdir -p "$folder"/usr/{bin,sbin,lib} "$state"/{lists,archives}/partial
	ln -s usr/{bin,sbin,lib} "$folder"
	# shellcheck disable=SC2016 # This is apt's variable.
	uri=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] ${uri:-http://deb.debian.org/debian} $2 main" \
		>"$state/sources.list"
	: >"$state/status"
	local apt=(
		apt-get -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Debug::NoLocking=1
		-o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state"
		-o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=-
		-o Acquire::Languages=none
	)
	quietly "$state/log" "${apt[@]}" update
	# A kernel would bring all that makes an initramfs.
	if [[ $3 == linux-image-* ]]; then
		(cd "$state/archives" && quietly ../log "${apt[@]}" download \
			"$(apt-cache "${apt[@]:1}" depends "$3" | sed -n 's/^ *Depends: //p')" "${@:4}")
	else
		quietly "$state/log" "${apt[@]}" install -y --download-only --no-install-recommends "${@:3}"
	fi
	for deb in "$state"/archives/*.deb; do
		unpack_deb "$deb" "$folder"
	done
	# A linker would follow these out of the folder.
	find "$folder/usr/lib" -lname '/*' | while read -r link; do
		ln -sfnr "$folder$(readlink "$link")" "$link"
	done
	rm -r "$state/archives"
	echo "${*:2}" >"$folder.packages"
}

# Debian's gcc for arm64 cannot be installed beside gcc-multilib, which the tests use.
need_arm64_compiler() {
	local root=$PWD/build/arm64/sysroot
	need_packages clang lld llvm debian-archive-keyring
	unpack_arm64 build/arm64/sysroot bookworm "${LIBRARIES[@]}" libbz2-dev libstdc++-12-dev \
		musl-dev ruby-dev busybox-static ca-certificates base-files
	printf '#!/bin/sh\nexec clang --target=aarch64-linux-gnu --sysroot=%q %s "$@"\n' "$root" \
		'-Qunused-arguments -fuse-ld=lld' >build/arm64/cc
	chmod +x build/arm64/cc
	cat >build/arm64/cross.ini <<-TEXT
		[binaries]
		c = [$(command -v ccache >/dev/null && echo "'ccache', ")'clang', '--target=aarch64-linux-gnu', '--sysroot=$root']
		c_ld = 'lld'
		ar = 'llvm-ar'
		strip = 'llvm-strip'
		pkgconfig = 'pkg-config'
		[properties]
		sys_root = '$root'
		pkg_config_libdir = '$root/usr/lib/aarch64-linux-gnu/pkgconfig:$root/usr/share/pkgconfig'
		[host_machine]
		system = 'linux'
		cpu_family = 'aarch64'
		cpu = 'aarch64'
		endian = 'little'
	TEXT
}

# need_arm64_machine RELEASE KERNEL: a disk with its runtimes, and what boots it.
need_arm64_machine() {
	local folder=build/arm64/$1
	need_packages qemu-system-arm cpio e2fsprogs kmod
	unpack_arm64 "$folder/boot" "$1" "$2" busybox-static
	unpack_arm64 "$folder/root" "$1" busybox-static dash util-linux base-files sqlite3 xz-utils \
		python3 ruby nodejs default-jre-headless linux-perf
	[[ ! $folder/disk -nt $folder/root.packages ]] || return 0
	rm -f "$folder/disk"
	quietly "$folder/log" mke2fs -t ext4 -d "$folder/root" "$folder/disk" 3G
}

need_arm64_machines() {
	need_arm64_machine bookworm linux-image-arm64
	need_arm64_machine trixie linux-image-arm64-16k
}
