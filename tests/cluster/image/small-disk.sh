#!/bin/sh
# small-disk.sh DEBIAN FOLDER: makes the small guest's root.img, vmlinuz and initrd from what small-debian.sh fetched.
# Run it as root or under fakeroot.
set -eu
debian=$1 out=$2 here=$(dirname "$0")
# shellcheck source=tests/cluster/image/base.sh
. "$here/base.sh"

install -m 755 "$here/small-init.sh" "$root/usr/sbin/init"
echo small >"$root/etc/hostname"
printf '127.0.0.1\tlocalhost small\n' >"$root/etc/hosts"
: >"$root/etc/ssh/authorized_keys.ops"
run_from_root setfiles /usr/sbin/setfiles -F -r "$root" "$root/etc/selinux/default/contexts/files/file_contexts" "$root"

mke2fs -q -t ext4 -E lazy_itable_init=0,lazy_journal_init=1 -d "$root" "$out/root.img" 1G
rm -rf "$root" "$initrd" "$out/kernel"
