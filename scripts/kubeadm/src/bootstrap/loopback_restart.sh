# shellcheck shell=sh
# The kubelet ends a static pod whose manifest is hidden, and looks at least every 20 seconds.
set -e
cd /etc/kubernetes/manifests
systemctl restart kubelet
for pod in kube-controller-manager kube-scheduler; do
    [ ! -e "$pod.yaml" ] || mv "$pod.yaml" ".$pod.yaml"
done
sleep 30
for pod in kube-controller-manager kube-scheduler; do
    mv ".$pod.yaml" "$pod.yaml"
done
