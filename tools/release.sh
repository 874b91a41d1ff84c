# shellcheck shell=bash
# What is handed to users: the static file, a tarball and a wheel of it, a Debian package, and an
# OCI image.

# The builds share their flags where they can, so that ccache compiles most files once for them all.
werror=-Dwerror=$([[ -n ${CI:-} ]] && echo true || echo false)

static() {
	need_build_packages
	need_packages libbz2-dev
	compile build/static -Dstatic=true -Ddebug=false "$werror"
	strip -o build/takibi-static build/static/takibi
	write_notices >build/takibi-static.notices
}

# The static file holds other people's code, some of it under the LGPL, so this must go with it.
write_notices() {
	local package
	cat LICENSE
	for package in libc6-dev libdw-dev libelf-dev libbpf-dev libiberty-dev libzstd-dev libdeflate-dev \
		liblzma-dev zlib1g-dev libbz2-dev libjson-c-dev; do
		printf '\n==== %s ====\n\n' "${package%-dev}"
		cat "/usr/share/doc/$package/copyright" 2>/dev/null || echo "See the licence of ${package%-dev}."
	done
	for package in LGPL-2.1 LGPL-3 GPL-3; do
		printf '\n==== %s ====\n\n' "$package"
		cat "/usr/share/common-licenses/$package" 2>/dev/null || echo "See gnu.org/licenses."
	done
}

# It is laid out as a prefix, to be unpacked into /usr/local or ~/.local.
tarball() {
	local name stage=$PWD/build/static/stage
	name=takibi-$(<VERSION)-linux-$(uname -m)
	rm -rf "$stage"
	quietly build/static/install.log meson install -C build/static --no-rebuild --destdir "$stage"
	install build/takibi-static "$stage/usr/local/bin/takibi"
	install -m 644 build/takibi-static.notices "$stage/usr/local/share/doc/takibi/NOTICES"
	mv "$stage/usr/local" "$stage/$name"
	tar -C "$stage" --owner 0 --group 0 --sort name -czf "build/$name.tar.gz" "$name"
	echo "dev: wrote build/$name.tar.gz" >&2
}

# The program needs no C library, so the wheel has the tags of both.
wheel() {
	local stage=build/static/wheel name libc
	name=takibi-$(<VERSION)
	need_packages python3-wheel
	rm -rf "$stage"
	install -D -m 644 -t "$stage/takibi" python/takibi/{__init__.py,py.typed}
	install -D build/takibi-static "$stage/$name.data/scripts/takibi"
	install -D -m 644 build/takibi-static.notices "$stage/$name.dist-info/NOTICES"
	sed "s/@VERSION@/$(<VERSION)/" python/METADATA | cat - docs/python.md >"$stage/$name.dist-info/METADATA"
	{
		printf 'Wheel-Version: 1.0\nGenerator: takibi\nRoot-Is-Purelib: false\n'
		for libc in manylinux_2_17 musllinux_1_1; do
			echo "Tag: py3-none-${libc}_$(uname -m)"
		done
	} >"$stage/$name.dist-info/WHEEL"
	quietly build/static/wheel.log /usr/bin/python3 -m wheel pack -d build "$stage"
	echo "dev: wrote" build/"$name"-*.whl >&2
}

deb() {
	local stage=$PWD/build/deb/debian/takibi architecture depends file
	need_packages dpkg-dev
	architecture=$(dpkg --print-architecture)
	file=build/takibi_$(<VERSION)_$architecture.deb
	compile build/deb --prefix /usr --strip -Ddebug=false "$werror"
	rm -rf "$stage"
	quietly build/deb/install.log meson install -C build/deb --no-rebuild --destdir "$stage"
	gzip -9n "$stage"/usr/share/man/man1/*
	mv "$stage/usr/share/doc/takibi/"{LICENSE,copyright}
	mv "$stage/usr/share/zsh/"{site-functions,vendor-completions}
	mkdir "$stage/DEBIAN"
	echo "Source: takibi" >build/deb/debian/control
	depends=$(cd build/deb && dpkg-shlibdeps -O "$stage/usr/bin/takibi" "$stage"/usr/lib/*/*.so.0 \
		2>shlibdeps.log)
	sed "s/@VERSION@/$(<VERSION)/; s/@ARCHITECTURE@/$architecture/; s/@DEPENDS@/${depends#*=}/
		s/@SIZE@/$(du -sk "$stage" | cut -f 1)/" dist/control >"$stage/DEBIAN/control"
	install -t "$stage/DEBIAN" dist/postinst dist/prerm
	echo "activate-noawait ldconfig" >"$stage/DEBIAN/triggers"
	quietly build/deb/dpkg.log dpkg-deb --root-owner-group --build "$stage" "$file"
	echo "dev: wrote $file" >&2
}

# The files of the .deb, with their libraries and a shell, taken from this machine's packages.
image() {
	local root=$PWD/build/image file file_name package files packages
	file=build/takibi-$(<VERSION)-oci.tar
	need_packages busybox-static ca-certificates libcurl4 libdebuginfod1 python3
	rm -rf "$root"
	install -d "$root"/{usr/{bin,lib,lib64},var/lib/dpkg/status.d}
	install -d -m 1777 "$root"/{tmp,var/tmp}
	ln -s usr/{bin,lib,lib64} "$root"
	install -D build/deb/debian/takibi/usr/bin/takibi /bin/busybox -t "$root/usr/bin"
	install -D -m 644 LICENSE "$root/usr/share/doc/takibi/copyright"
	busybox --list | grep -vx busybox | xargs -I NAME ln -s busybox "$root/usr/bin/NAME"
	# takibi loads these two when it needs them.
	mapfile -t files < <(dpkg -L libcurl4 libdebuginfod1 | grep '\.so\.[0-9]$')
	mapfile -t files < <(ldd "$root/usr/bin/takibi" "${files[@]}" | grep -oP '\s\K/\S+(?= \()' |
		sort -u - <(printf '%s\n' "${files[@]}"))
	mapfile -t packages < <(dpkg -S "${files[@]/#*\//*/}" | sed 's/[:,].*//' | sort -u)
	for package in "${packages[@]}" busybox-static ca-certificates; do
		[[ $package != lib*32* && $package != *-i386 && $package != *-x32 ]] || continue
		dpkg -s "$package" >"$root/var/lib/dpkg/status.d/$package"
		files+=("/usr/share/doc/$package/copyright")
	done
	# Not this machine's own bundle, which may have private authorities in it.
	install -d "$root/etc/ssl/certs"
	cat /usr/share/ca-certificates/mozilla/*.crt >"$root/etc/ssl/certs/ca-certificates.crt"
	for file_name in "${files[@]}" /etc/os-release /usr/share/common-licenses/*; do
		[[ ! -e $file_name ]] || install -D "$file_name" "$root$file_name"
	done
	tools/oci_image.py "$root" "localhost/takibi:$(<VERSION)" "$file" takibi
	echo "dev: wrote $file" >&2
}

package() {
	umask 022
	static
	tarball
	wheel
	command -v dpkg >/dev/null || return 0
	deb
	image
}
