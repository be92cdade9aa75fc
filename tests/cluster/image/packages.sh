#!/bin/sh
# packages.sh BINARIES VERSION KEYS FOLDER: a signed flat repository of one Kubernetes release, laid out as upstream's.
set -eu
binaries=$1 version=$2 keys=$3 out=$4
mkdir -p "$out"
cd "$out"
umask 022

mkdir -p kubelet/usr/lib/systemd/system kubelet/etc/kubernetes/manifests kubelet/etc/default \
    kubeadm/usr/lib/systemd/system/kubelet.service.d
echo KUBELET_EXTRA_ARGS= >kubelet/etc/default/kubelet
cat >kubelet/usr/lib/systemd/system/kubelet.service <<'UNIT'
[Unit]
Description=The Kubernetes node agent
Wants=network-online.target
After=network-online.target

[Service]
ExecStart=/usr/bin/kubelet
Restart=always
RestartSec=10

[Install]
WantedBy=multi-user.target
UNIT
cat >kubeadm/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf <<'UNIT'
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-/etc/default/kubelet
ExecStart=
ExecStart=/usr/bin/kubelet --config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf \
    --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
UNIT

for name in kubeadm kubelet kubectl; do
    install -D -m 755 "$binaries/$name" "$name/usr/bin/$name"
    mkdir "$name/DEBIAN"
    {
        printf 'Package: %s\nVersion: %s-1.1\nArchitecture: amd64\n' "$name" "$version"
        printf 'Maintainer: Garboard\nDescription: %s for test guests\n' "$name"
        [ "$name" != kubelet ] || echo 'Depends: iptables, mount, util-linux'
    } >"$name/DEBIAN/control"
    dpkg-deb --root-owner-group -Znone --build "$name" "${name}_$version-1.1_amd64.deb" >/dev/null
    rm -r "$name"
done
dpkg-scanpackages --hash sha256 . >Packages
printf 'Date: %s\nSHA256:\n %s %s Packages\n' "$(date -Ru)" "$(sha256sum <Packages | cut -c -64)" "$(wc -c <Packages)" >Release

# Every minor is signed with the same key, as upstream.
export GNUPGHOME="$keys"
trap 'gpgconf --kill gpg-agent' EXIT
if [ ! -d "$keys" ]; then
    mkdir -m 700 "$keys"
    gpg --quiet --batch --passphrase '' --quick-generate-key 'Garboard test bed' rsa3072 sign never
fi
gpg --armor --export >Release.key
gpg --batch --clearsign --output InRelease Release
