# shellcheck shell=sh
# Copies the keys from the unpacked backup $1 to $2: all but the certificates that each control plane makes for itself.
set -e
mkdir -p "$2"
cd "$1/pki"
for name in apiserver apiserver-etcd-client apiserver-kubelet-client front-proxy-client \
    etcd/server etcd/peer etcd/healthcheck-client; do
    rm -f "$name.crt" "$name.key"
done
cp -Rp ./* "$2/"
