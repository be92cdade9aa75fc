# shellcheck shell=sh
# kubeadm's part of the survey.
[ ! -e /etc/kubernetes/kubelet.conf ] || echo joined
! command -v kubelet >/dev/null || echo "kubelet $(kubelet --version)"
sed -n 's/^ *image: *\(.*kube-\(apiserver\|controller-manager\|scheduler\):\)/image \1/p' \
    /etc/kubernetes/manifests/kube-*.yaml 2>/dev/null
for program in containerd kubeadm kubectl kubelet; do
    ! command -v "$program" >/dev/null || echo "program $program"
done
