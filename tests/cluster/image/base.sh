# shellcheck shell=sh disable=SC2154
# What every guest's disk starts with. Unpacks $debian/root.tar as $root, with its kernel's modules and the
# account ops, and puts vmlinuz and initrd in $out.
root=$out/root
mkdir -p "$root"
tar -xf "$debian/root.tar" -C "$root" --numeric-owner --exclude='./dev/*'

# The kernel is unpacked and not installed, which spares a general initramfs.
dpkg-deb --extract "$debian"/parts/linux-image-*.deb "$out/kernel"
mv "$out"/kernel/boot/vmlinuz-* "$out/vmlinuz"
mv "$out"/kernel/boot/config-* "$root/boot/"
mv "$out/kernel/usr/lib/modules" "$root/usr/lib/"
release=$(ls "$root/usr/lib/modules")
libraries=$root/usr/lib/x86_64-linux-gnu
# run_from_root NAME PROGRAM ARGUMENT...: runs one of the system's programs here, with its own libraries.
run_from_root() {
    name=$1 program=$root$2
    shift 2
    "$libraries/ld-linux-x86-64.so.2" --library-path "$libraries" --argv0 "$name" "$program" "$@"
}
run_from_root depmod /usr/bin/kmod -b "$root" "$release"

initrd=$out/initrd.d
mkdir -p "$initrd/dev" "$initrd/root"
dpkg-deb --fsys-tarfile "$debian"/parts/busybox-static_*.deb | tar -xO ./usr/bin/busybox >"$initrd/busybox"
xz -dc "$root/usr/lib/modules/$release/kernel/drivers/block/virtio_blk.ko.xz" >"$initrd/virtio_blk.ko"
cat >"$initrd/init" <<'INIT'
#!/busybox sh
/busybox insmod /virtio_blk.ko
/busybox mount -t devtmpfs dev /dev
/busybox mount -t ext4 -o noatime /dev/vda /root
exec /busybox switch_root /root /sbin/init
INIT
chmod +x "$initrd/busybox" "$initrd/init"
(cd "$initrd" && find . | busybox cpio -o -H newc) >"$out/initrd"

echo 'ops:x:1000:1000::/home/ops:/bin/bash' >>"$root/etc/passwd"
echo 'ops:*:20000:0:99999:7:::' >>"$root/etc/shadow"
echo 'ops:x:1000:' >>"$root/etc/group"
install -d -o 1000 -g 1000 -m 700 "$root/home/ops"
echo 'ops ALL=(ALL:ALL) NOPASSWD: ALL' >"$root/etc/sudoers.d/ops"
printf '%s\n' 'AuthorizedKeysFile /etc/ssh/authorized_keys.%u' 'HostKey /etc/ssh/ssh_host_ed25519_key' \
    'PerSourcePenalties no' >"$root/etc/ssh/sshd_config.d/bed.conf"
