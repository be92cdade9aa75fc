# shellcheck shell=sh disable=SC2154
# With an argument, it also says whether the node's updates need a reboot.
boot=$(cat /proc/sys/kernel/random/boot_id) || exit
echo "boot $boot"
[ $# != 0 ] || exit 0
[ ! -e /run/reboot-required ] || echo needed
choose_manager ''
[ "$manager" = dnf ] || exit 0
# The status is 1 for "yes", and for a missing plugin too.
answer=$(dnf '--disablerepo=*' needs-restarting -r 2>&1) && exit 0
case $answer in
    *'Reboot is required'*) echo needed ;;
    *) printf '%s\n' "$answer" 'dnf needs-restarting gave no answer; install dnf-plugins-core' >&2 && exit 1 ;;
esac
