# shellcheck shell=sh
joined
echo "machine $(uname -m)"
packages kubeadm kubelet kubectl
unit kubelet
! has kubeadm || echo "kubeadm $(kubeadm version -o short)"
! has kubelet || echo "kubelet $(kubelet --version)"
! has kubectl || echo "kubectl $(kubectl version --client -o yaml | sed -n 's/^ *gitVersion: //p')"
