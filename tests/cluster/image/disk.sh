#!/bin/sh
# disk.sh DEBIAN FOLDER: makes root.img, vmlinuz and initrd from what debian.sh fetched. Run it as root or under fakeroot.
set -eu
debian=$1 out=$2 here=$(dirname "$0")
# shellcheck source=tests/cluster/image/base.sh
. "$here/base.sh"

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
