# shellcheck shell=sh
# $1 is the socket, $2 the first line of our files, and the rest a command that lists the images that Kubernetes needs.
socket=$1 mark=$2
shift 2
joined
(
    # shellcheck source=/dev/null
    . /etc/os-release
    echo "os $ID"
    echo "codename ${VERSION_CODENAME-}"
)
runtime_packages
unit containerd
! has containerd || echo "containerd $(containerd --version)"
! has kubelet || echo "kubelet $(kubelet --version)"
! has "$1" || "$@" | sed 's/^/image /'
! grep -qs '^cgroupDriver: *"*cgroupfs' /var/lib/kubelet/config.yaml || echo cgroupfs
grep -rlsxF --exclude=config.toml -e "$mark" /etc/containerd | sed 's/^/ours /'
if [ -S "$socket" ] && systemctl is-active --quiet containerd; then
    ctr --address "$socket" plugins list | sed 's/^/plugin /'
fi
