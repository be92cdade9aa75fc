# shellcheck shell=sh
# $1 is the node's cluster address. The clock comes last, to be as fresh as can be.
os() { sed -n "s/^$1=//p" /etc/os-release /usr/lib/os-release 2>/dev/null | head -n 1 | tr -d "\"'"; }
echo "os $(os ID)"
echo "release $(os VERSION_ID)"
echo "machine $(uname -m)"
echo "machine-id $(cat /etc/machine-id 2>/dev/null)"
[ ! -d /run/systemd/system ] || echo systemd
[ ! -e /sys/fs/cgroup/cgroup.controllers ] || echo "controllers $(cat /sys/fs/cgroup/cgroup.controllers)"
runtime_packages
signature_policy
! has containerd || echo "containerd $(containerd --version)"
ip -o address show 2>/dev/null | while read -r _ device _ address _; do echo "address $device ${address%/*}"; done
getent ahosts "$1" 2>/dev/null | while read -r address _; do echo "resolved $address"; done
echo "clock $(date +%s)"
