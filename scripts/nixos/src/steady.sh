# shellcheck shell=sh
# Succeeds if the kubelet runs, and has done so for half a minute, for which it may wait.
life() { systemctl is-active --quiet kubelet.service && systemctl show --value --property=MainPID kubelet.service; }
process=$(life) && age=$(ps -o etimes= -p "$process") || exit 1
[ "$age" -ge 30 ] || sleep $((30 - age))
[ "$(life)" = "$process" ]
