#!/bin/sh
# The small guest's init: the network and sshd, and SELinux unless the kernel's command line turns it off.
set -eu
export PATH=/usr/sbin:/usr/bin
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mkdir /dev/pts /dev/shm
mount -t devpts pts /dev/pts
mount -t tmpfs run /run
mkdir /run/sshd
echo small >/proc/sys/kernel/hostname

read -r words </proc/cmdline
for word in $words; do
    case $word in bed.key=*) echo "ssh-ed25519 ${word#*=}" >/etc/ssh/authorized_keys.ops ;; esac
done

modprobe -a virtio_net virtio_rng
ip -batch - <<ROUTES
address add 10.0.2.15/24 dev eth0
link set eth0 up
ROUTES

if grep -q selinuxfs /proc/filesystems; then
    load_policy -i
    restorecon -R /dev /run /etc/ssh
    runcon system_u:system_r:sshd_t:s0-s0:c0.c1023 /usr/sbin/sshd
else
    /usr/sbin/sshd
fi
echo 'sshd is up'
# The shell reaps orphans while it waits.
sleep infinity
