#!/bin/sh
# debian.sh FOLDER: fetches all that the bed takes from Debian 13.
#   root.tar   a bare system
#   pool/      what a workflow may install on it, for the bed's apt repository
#   parts/     the kernel, etcd and busybox, which are only unpacked
set -eu
out=$1
mkdir -p "$out"

system=systemd,systemd-sysv,udev,dbus,kmod,procps,iproute2,openssh-server,sudo
offered='containerd runc containernetworking-plugins iptables nftables conntrack ethtool socat ipset
    ca-certificates curl gpg apparmor open-iscsi nfs-common'
offered=$(echo "$offered" | tr '\n' ' ')

# The hooks' "$1" is the new system, and is for mmdebstrap's shell to expand.
# shellcheck disable=SC2016
mmdebstrap --variant=apt --architectures=amd64 --include="$system" \
    --aptopt='Acquire::Languages "none"' \
    --dpkgopt=force-unsafe-io \
    --dpkgopt='path-exclude=/usr/share/doc/*' \
    --dpkgopt='path-exclude=/usr/share/man/*' \
    --dpkgopt='path-exclude=/usr/share/locale/*' \
    --customize-hook='mkdir -p "$1/fetched/pool/partial" "$1/fetched/parts"' \
    --customize-hook="chroot \"\$1\" apt-get install -qq --download-only --no-install-recommends \
        -o Dir::Cache::Archives=/fetched/pool $offered" \
    --customize-hook='chroot "$1" sh -ec "cd /fetched/parts
        kernel=\$(apt-cache depends linux-image-cloud-amd64 | grep -o -m 1 \"linux-image-[0-9].*\")
        apt-get download -qq -o APT::Sandbox::User=root \$kernel etcd-server etcd-client busybox-static"' \
    --customize-hook='rm -r "$1/fetched/pool/partial" "$1/fetched/pool/lock"' \
    --customize-hook="sync-out /fetched '$out'" \
    --customize-hook='rm -r "$1/fetched"' \
    trixie "$out/root.tar" "${DEBIAN_MIRROR:-http://deb.debian.org/debian}"
