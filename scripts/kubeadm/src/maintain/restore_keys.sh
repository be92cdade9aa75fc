# shellcheck shell=sh
# Copies the keys from the unpacked backup $1 to $2: all but the certificates that each control plane makes for itself.
# $3 is the folder in which the cluster's kubeadm looks for them.
set -e
mkdir -p "$2"
[ -e "$3" ] || { mkdir -p "${3%/*}" && ln -s "$2" "$3"; }
cd "$1/pki"
for name in apiserver apiserver-etcd-client apiserver-kubelet-client front-proxy-client \
    etcd/server etcd/peer etcd/healthcheck-client; do
    rm -f "$name.crt" "$name.key"
done
cp -Rp ./* "$2/"
cp -Rp ./* "$3/"
