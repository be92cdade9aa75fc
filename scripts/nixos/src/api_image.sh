# shellcheck shell=sh
manifest=/etc/kubernetes/manifests/kube-apiserver.yaml
[ ! -e "$manifest" ] || awk '$1 == "image:" || $2 == "image:" { gsub(/["'\'']/, ""); print $NF; exit }' "$manifest"
