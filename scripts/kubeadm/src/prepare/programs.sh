# shellcheck shell=sh
# The arguments are the packages to ask about. With none, the node needs no package manager.
joined
echo "machine $(uname -m)"
[ $# = 0 ] || packages "$@"
unit kubelet
! has kubeadm || echo "kubeadm $(kubeadm version -o short)"
! has kubelet || echo "kubelet $(kubelet --version)"
! has kubectl || echo "kubectl $(kubectl version --client -o yaml | sed -n 's/^ *gitVersion: //p')"
