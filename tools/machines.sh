# shellcheck shell=bash
# What the tests of tests/machines boot.

# The kernel is only unpacked, never installed.
need_kernel() {
	[[ ! -e build/kernel/vmlinuz ]] || return 0
	local package
	package=$(apt-cache depends linux-image-cloud-amd64 | sed -n 's/^ *Depends: //p')
	echo "dev: unpacking $package into build/kernel" >&2
	mkdir -p build/kernel
	(cd build/kernel && quietly apt.log apt-get download "$package" && dpkg-deb -x ./*.deb . &&
		mv boot/vmlinuz-* vmlinuz && rm -r ./*.deb boot lib usr)
}

# A disk with Debian as it comes, with systemd, Docker and containerd. The test VM has no network
# but to the tests, so the libraries that the .deb depends on are there already.
need_server_disk() {
	local folder=build/server sources packages=(
		linux-image-cloud-amd64 systemd-sysv udev dbus openssh-server procps libcap2-bin apparmor
		docker.io containerd containernetworking-plugins
	)
	mapfile -t -O ${#packages[@]} packages < <(dpkg-deb -f "build/takibi_$(<VERSION)_amd64.deb" \
		Depends Recommends | grep -oP '[:,] \Klib[^ ,]+')
	[[ $(cat $folder/installed 2>/dev/null) != "${packages[*]}" ]] || return 0
	echo "dev: installing Debian into $folder/disk" >&2
	as_root rm -rf $folder
	mkdir -p $folder
	ssh-keygen -q -t ed25519 -N '' -C tests -f $folder/key
	# shellcheck disable=SC2016 # These are apt's variables.
	mapfile -t sources < <(apt-get indextargets --format 'deb $(REPO_URI) $(CODENAME) main' \
		'Origin: Debian' | sort -u)
	quietly $folder/log as_root mmdebstrap --variant=apt --include="${packages[*]}" \
		"$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" $folder/root "${sources[@]}"
	as_root install -D -m 600 $folder/key.pub $folder/root/root/.ssh/authorized_keys
	printf '[Match]\nName=en*\n[Network]\nAddress=10.0.2.15/24\nGateway=10.0.2.2\n' |
		as_root tee $folder/root/etc/systemd/network/tests.network >/dev/null
	echo server | as_root tee $folder/root/etc/hostname >/dev/null
	quietly $folder/log as_root systemctl --root $folder/root enable systemd-networkd
	cp $folder/root/boot/vmlinuz-* $folder/vmlinuz
	cp $folder/root/boot/initrd.img-* $folder/initrd
	quietly $folder/log as_root mke2fs -t ext4 -d $folder/root $folder/disk 8G
	as_root rm -rf $folder/root
	echo "${packages[*]}" >$folder/installed
}

need_machines() {
	need_packages qemu-system-x86 busybox-static cpio debootstrap git mmdebstrap e2fsprogs \
		openssh-client
	need_backends
	need_kernel
	need_server_disk
	need_from_conda build/kubernetes kubernetes-server=1.34 kubernetes-client=1.34 etcd
}
