# shellcheck shell=sh
# The kubelet on the PATH may be another than the one that runs. It prints nothing if there is neither.
process=$(systemctl show --value --property=MainPID kubelet.service)
{ "/proc/$process/exe" --version | grep '^Kubernetes' || kubelet --version || :; } 2>/dev/null
