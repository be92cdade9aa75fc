# shellcheck shell=sh
# $1 lists the modules, and the other arguments are paths below /proc/sys.
for module in $1; do
    if [ -d "/sys/module/$module" ] || tr - _ <"/lib/modules/$(uname -r)/modules.builtin" | grep -qF "/$module.ko"; then
        echo "module $module"
    fi 2>/dev/null
done
shift
for path; do
    echo "sysctl $path $(cat "/proc/sys/$path" 2>/dev/null)"
done
sed '1d; s/^/swap /' /proc/swaps 2>/dev/null
systemctl list-unit-files --no-legend --full '*.swap' swap.target dphys-swapfile.service zramswap.service \
    zram-config.service | while read -r name state _; do echo "swap-unit $name $state"; done
