#!/bin/sh
# Runs in a guest at each boot. The kernel's command line says who the guest is.
set -eu
read -r words </proc/cmdline
for word in $words; do
    case $word in
        bed.name=*) name=${word#*=} ;;
        bed.address=*) address=${word#*=} ;;
        bed.key=*) key=${word#*=} ;;
    esac
done

# A new disk, or a copy of another guest's.
if [ "$(cat /etc/bed-name 2>/dev/null)" != "$name" ]; then
    echo "$name" >/etc/hostname
    echo "$name" >/proc/sys/kernel/hostname
    printf '127.0.0.1\tlocalhost\n127.0.1.1\t%s\n::1\tlocalhost\n' "$name" >/etc/hosts
    rm -f /etc/ssh/ssh_host_*
    ssh-keygen -q -t ed25519 -N '' -f /etc/ssh/ssh_host_ed25519_key
    echo "$name" >/etc/bed-name
fi
echo "ssh-ed25519 $key" >/etc/ssh/authorized_keys.ops

modprobe -a virtio_net virtio_rng
# As on many test rigs and clouds, the default route is not on the cluster's link.
# The name server is unreachable, so that a look-up fails at once.
ip -batch - <<ROUTES
address add 10.0.2.15/24 dev eth0
link set eth0 up
route add default via 10.0.2.2
route add unreachable 192.0.2.0/24
address add $address/24 dev eth1
link set eth1 up
ROUTES
