# shellcheck shell=sh
# $1 is the socket, $2 the first line of our files, and the other arguments are for kubeadm.
socket=$1 mark=$2
shift 2
joined
(
    # shellcheck source=/dev/null
    . /etc/os-release
    echo "os $ID"
    echo "codename ${VERSION_CODENAME-}"
)
packages containerd containerd.io runc docker.io
unit containerd
! has containerd || echo "containerd $(containerd --version)"
! has kubeadm || kubeadm config images list "$@" | sed 's/^/image /'
! grep -qs '^cgroupDriver: *"*cgroupfs' /var/lib/kubelet/config.yaml || echo cgroupfs
grep -rlsxF --exclude=config.toml -e "$mark" /etc/containerd | sed 's/^/ours /'
if [ -S "$socket" ] && systemctl is-active --quiet containerd; then
    ctr --address "$socket" plugins list | sed 's/^/plugin /'
fi
