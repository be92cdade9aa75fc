# shellcheck shell=sh
# Succeeds if the node's own API server is ready, which includes its etcd.
endpoint=$(sed -n 's/.*kube-apiserver\.advertise-address\.endpoint: *//p' /etc/kubernetes/manifests/kube-apiserver.yaml | tr -d "\"'")
[ -n "$endpoint" ] || exit 1
exec kubectl --kubeconfig /etc/kubernetes/admin.conf --server "https://$endpoint" --request-timeout 10s get --raw /readyz
