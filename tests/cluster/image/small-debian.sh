#!/bin/sh
# small-debian.sh FOLDER: fetches the small guest's Debian 13, which has sshd, sudo and SELinux's policy, and no systemd.
#   root.tar   the system
#   parts/     the kernel and busybox, which are only unpacked
set -eu
out=$1

# The hooks' "$1" is the new system, and is for mmdebstrap's shell to expand.
# shellcheck disable=SC2016
mmdebstrap --variant=apt --architectures=amd64 \
    --include=systemd-standalone-sysusers,mount,kmod,iproute2,openssh-server,sudo,selinux-policy-default \
    --aptopt='Acquire::Languages "none"' \
    --dpkgopt=force-unsafe-io \
    --dpkgopt='path-exclude=/usr/share/doc/*' \
    --dpkgopt='path-exclude=/usr/share/man/*' \
    --dpkgopt='path-exclude=/usr/share/locale/*' \
    --customize-hook='mkdir -p "$1/fetched/parts"' \
    --customize-hook='chroot "$1" sh -ec "cd /fetched/parts
        kernel=\$(apt-cache depends linux-image-cloud-amd64 | grep -o -m 1 \"linux-image-[0-9].*\")
        apt-get download -qq -o APT::Sandbox::User=root \$kernel busybox-static"' \
    --customize-hook="sync-out /fetched '$out'" \
    --customize-hook='rm -r "$1/fetched"' \
    trixie "$out/root.tar" "${DEBIAN_MIRROR:-http://deb.debian.org/debian}"
