#!/bin/sh
# disk.sh DEBIAN FOLDER: makes root.img, vmlinuz and initrd from what debian.sh fetched. Run it as root or under fakeroot.
set -eu
debian=$1 out=$2 here=$(dirname "$0")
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
kmod() { "$libraries/ld-linux-x86-64.so.2" --library-path "$libraries" --argv0 "$1" "$root/usr/bin/kmod" "$2" "$3" "$4"; }
kmod depmod -b "$root" "$release"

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
rm -f "$root"/etc/ssh/ssh_host_* "$root/var/lib/dbus/machine-id" "$root/etc/resolv.conf" "$root/etc/hostname"
: >"$root/etc/machine-id"
echo 'nameserver 192.0.2.53' >"$root/etc/resolv.conf"
echo 'deb [trusted=yes] http://10.0.2.100/debian ./' >"$root/etc/apt/sources.list"

# Swap is on, as after Debian's installer. Random bytes keep the file from being sparse.
head -c 4M /dev/urandom >"$root/swapfile"
chmod 600 "$root/swapfile"
mkswap -q "$root/swapfile"
echo '/swapfile none swap sw 0 0' >"$root/etc/fstab"

# Emulation makes each wake-up and each of Go's collections dear, so timers are bunched and heaps may grow.
mkdir -p "$root/etc/systemd/system.conf.d"
printf '%s\n' '[Manager]' TimerSlackNSec=10ms DefaultTimeoutStopSec=15s 'DefaultEnvironment=GOGC=off GOMEMLIMIT=200MiB' \
    >"$root/etc/systemd/system.conf.d/bed.conf"
echo GOGC=400 >>"$root/etc/environment"

install -m 755 "$here/boot.sh" "$root/usr/local/sbin/bed-boot"
units=$root/etc/systemd/system
cat >"$units/bed-boot.service" <<'UNIT'
[Unit]
Description=Give the guest its name, keys and addresses
Wants=network.target
Before=network.target network-online.target ssh.service

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/usr/local/sbin/bed-boot
UNIT
ln -s ../bed-boot.service "$units/multi-user.target.wants/"
for unit in apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer fstrim.timer getty.target \
    ldconfig.service systemd-udev-trigger.service systemd-hwdb-update.service sshd-keygen.service \
    systemd-journal-catalog-update.service systemd-firstboot.service systemd-tmpfiles-clean.timer; do
    ln -sf /dev/null "$units/$unit"
done

mke2fs -q -t ext4 -E lazy_itable_init=0,lazy_journal_init=1 -d "$root" "$out/root.img" 16G
rm -rf "$root" "$initrd" "$out/kernel"
