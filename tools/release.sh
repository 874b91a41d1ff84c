# shellcheck shell=bash
# What is handed to users: the static file, a tarball and a wheel of it, a Debian package, and an
# OCI image.

# The builds share their flags where they can, so that ccache compiles most files once for them all.
werror=-Dwerror=$([[ -n ${CI:-} ]] && echo true || echo false)

# What the functions below build for: where their files go, the CPU by its two names, the folder that
# has its packages, and the options of meson.
out=build
cpu=$(uname -m)
architecture=$(dpkg --print-architecture 2>/dev/null || true)
sysroot=
cross=()

# for_arm64 FUNCTION...
for_arm64() {
	need_arm64_compiler
	local out=build/arm64 cpu=aarch64 architecture=arm64 sysroot=$PWD/build/arm64/sysroot step
	local cross=(--cross-file build/arm64/cross.ini)
	for step; do "$step"; done
}

static() {
	need_build_packages
	need_packages libbz2-dev
	compile $out/static -Dstatic=true -Ddebug=false "$werror" "${cross[@]}"
	"${sysroot:+llvm-}strip" -o $out/takibi-static $out/static/takibi
	write_notices >$out/takibi-static.notices
}

# install_into STAGE FOLDER PREFIX: a cross build cannot run the program that writes the manual page
# and the completions, so those are the same as this machine's.
install_into() {
	rm -rf "$1"
	quietly "$2/install.log" meson install -C "$2" --no-rebuild --destdir "$1"
	[[ -n $sysroot ]] || return 0
	cp -r build/static/stage/takibi-*/share/{man,bash-completion,zsh,fish} "$1$3/share"
}

# The static file holds other people's code, some of it under the LGPL, so this must go with it.
write_notices() {
	local package
	cat LICENSE
	for package in libc6-dev libdw-dev libelf-dev libbpf-dev libiberty-dev libzstd-dev libdeflate-dev \
		liblzma-dev zlib1g-dev libbz2-dev libjson-c-dev libcapstone-dev; do
		printf '\n==== %s ====\n\n' "${package%-dev}"
		cat "$sysroot/usr/share/doc/$package/copyright" 2>/dev/null || echo "See the licence of ${package%-dev}."
	done
	for package in LGPL-2.1 LGPL-3 GPL-3; do
		printf '\n==== %s ====\n\n' "$package"
		cat "/usr/share/common-licenses/$package" 2>/dev/null || echo "See gnu.org/licenses."
	done
}

# It is laid out as a prefix, to be unpacked into /usr/local or ~/.local.
tarball() {
	local name stage=$PWD/$out/static/stage
	name=takibi-$(<VERSION)-linux-$cpu
	install_into "$stage" $out/static /usr/local
	install $out/takibi-static "$stage/usr/local/bin/takibi"
	install -m 644 $out/takibi-static.notices "$stage/usr/local/share/doc/takibi/NOTICES"
	mv "$stage/usr/local" "$stage/$name"
	tar -C "$stage" --owner 0 --group 0 --sort name -czf "$out/$name.tar.gz" "$name"
	echo "dev: wrote $out/$name.tar.gz" >&2
}

# The program needs no C library, so the wheel has the tags of both.
wheel() {
	local stage=$out/static/wheel name libc
	name=takibi-$(<VERSION)
	need_packages python3-wheel
	rm -rf "$stage"
	install -D -m 644 -t "$stage/takibi" python/takibi/{__init__.py,py.typed}
	install -D $out/takibi-static "$stage/$name.data/scripts/takibi"
	install -D -m 644 $out/takibi-static.notices "$stage/$name.dist-info/NOTICES"
	# The pages that it links to are not in the wheel.
	sed -E "s/@VERSION@/$(<VERSION)/; s/\[([^]]*)\]\([^):]*\)/\1/g" python/METADATA docs/python.md \
		>"$stage/$name.dist-info/METADATA"
	{
		printf 'Wheel-Version: 1.0\nGenerator: takibi\nRoot-Is-Purelib: false\n'
		for libc in manylinux_2_17 musllinux_1_1; do
			echo "Tag: py3-none-${libc}_$cpu"
		done
	} >"$stage/$name.dist-info/WHEEL"
	quietly $out/static/wheel.log /usr/bin/python3 -m wheel pack -d $out "$stage"
	echo "dev: wrote" $out/"$name"-*.whl >&2
}

libraries_named_by() {
	readelf -d "$@" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p' | sort -u
}

# dpkg-shlibdeps knows only of installed packages.
dependencies_of() {
	if [[ -n $sysroot ]]; then
		libraries_named_by "$@" | sed 's/\.so\./ /; s/.*/^& /' |
			grep -h -f /dev/stdin "$sysroot"/var/lib/dpkg/info/*.shlibs | cut -d ' ' -f 3- | sort -u | paste -sd ,
	else
		echo "Source: takibi" >$out/deb/debian/control
		(cd $out/deb && dpkg-shlibdeps -O "$@" 2>shlibdeps.log) | cut -d = -f 2-
	fi
}

capstone_version() {
	sed -n 's/^#define CS_API_MAJOR //p' "$sysroot/usr/include/capstone/capstone.h"
}

deb() {
	local stage=$PWD/$out/deb/debian/takibi depends file
	need_packages dpkg-dev
	file=$out/takibi_$(<VERSION)_$architecture.deb
	compile $out/deb --prefix /usr --strip -Ddebug=false "$werror" "${cross[@]}" \
		--libdir "lib/$cpu-linux-gnu"
	install_into "$stage" $out/deb /usr
	gzip -9n "$stage"/usr/share/man/man1/*
	mv "$stage/usr/share/doc/takibi/"{LICENSE,copyright}
	mv "$stage/usr/share/zsh/"{site-functions,vendor-completions}
	mkdir "$stage/DEBIAN"
	depends=$(dependencies_of "$stage/usr/bin/takibi" "$stage"/usr/lib/*/*.so.0)
	depends+=", libcapstone$(capstone_version), libmicrohttpd12"
	sed "s/@VERSION@/$(<VERSION)/; s/@ARCHITECTURE@/$architecture/; s/@DEPENDS@/$depends/
		s/@SIZE@/$(du -sk "$stage" | cut -f 1)/" dist/control >"$stage/DEBIAN/control"
	install -t "$stage/DEBIAN" dist/postinst dist/prerm
	echo "activate-noawait ldconfig" >"$stage/DEBIAN/triggers"
	quietly $out/deb/dpkg.log dpkg-deb --root-owner-group --build "$stage" "$file"
	echo "dev: wrote $file" >&2
}

# with_their_libraries NAME...
with_their_libraries() {
	local all
	mapfile -t all < <({
		printf '%s\n' "$@"
		libraries_named_by "${@/#/$sysroot/usr/lib/$cpu-linux-gnu/}"
	} | sort -u)
	if [[ ${#all[@]} -gt $# ]]; then with_their_libraries "${all[@]}"; else printf '%s\n' "${all[@]}"; fi
}

# The files of the .deb, with their libraries and a shell, taken from Debian's packages.
image() {
	local root=$PWD/$out/image program=$out/deb/debian/takibi/usr/bin/takibi file path package names
	local query=(dpkg-query --admindir "$sysroot/var/lib/dpkg") files packages
	file=$out/takibi-$(<VERSION)-oci.tar
	need_packages busybox-static ca-certificates libcurl4 libdebuginfod1 python3
	rm -rf "$root"
	install -d "$root"/{usr/{bin,lib,lib64},var/lib/dpkg/status.d}
	install -d -m 1777 "$root"/{tmp,var/tmp}
	ln -s usr/{bin,lib,lib64} "$root"
	install -D $program "$sysroot/bin/busybox" -t "$root/usr/bin"
	install -D -m 644 LICENSE "$root/usr/share/doc/takibi/copyright"
	busybox --list | grep -vx busybox | xargs -I NAME ln -s busybox "$root/usr/bin/NAME"
	mapfile -t names < <(libraries_named_by $program)
	# takibi loads these when it needs them.
	names+=("libcapstone.so.$(capstone_version)" libcurl.so.4 libdebuginfod.so.1 libmicrohttpd.so.12)
	mapfile -t names < <(with_their_libraries "${names[@]}")
	files=("${names[@]/#//usr/lib/$cpu-linux-gnu/}" "$(readelf -p .interp $program | grep -o '/.*')")
	mapfile -t packages < <("${query[@]}" -S "${names[@]/#/*/$cpu-linux-gnu/}" | sed 's/[:,].*//' | sort -u)
	for package in "${packages[@]}" busybox-static ca-certificates; do
		"${query[@]}" -s "$package" >"$root/var/lib/dpkg/status.d/$package"
		files+=("/usr/share/doc/$package/copyright")
	done
	# Not this machine's own bundle, which may have private authorities in it.
	install -d "$root/etc/ssl/certs"
	cat "$sysroot"/usr/share/ca-certificates/mozilla/*.crt >"$root/etc/ssl/certs/ca-certificates.crt"
	for path in "${files[@]}" /etc/os-release /usr/share/common-licenses/*; do
		[[ ! -e $sysroot$path ]] || install -D "$sysroot$path" "$root$path"
	done
	tools/oci_image.py "$root" "$architecture" "localhost/takibi:$(<VERSION)" "$file" takibi
	echo "dev: wrote $file" >&2
}

package_one() {
	umask 022
	static
	tarball
	wheel
	[[ -n $architecture ]] || return 0
	deb
	image
}

package() {
	package_one
	[[ $architecture != amd64 ]] || for_arm64 package_one
}
