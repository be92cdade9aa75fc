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
# Interfaces that the kernel itself configures from IPv6 routers' advertisements.
{
    ip -6 route show default proto ra | sed -n 's/.* dev \([^ ]*\).*/\1/p'
    ip -6 -o address show scope global dynamic | awk '{ print $2 }'
} 2>/dev/null | sort -u | while read -r device; do
    path=net/ipv6/conf/$device/accept_ra
    value=$(cat "/proc/sys/$path" 2>/dev/null)
    case $value in 1 | 2) printf 'advertised %s\nsysctl %s %s\n' "$device" "$path" "$value" ;; esac
done
sed '1d; s/^/swap /' /proc/swaps 2>/dev/null
systemctl list-unit-files --no-legend --full '*.swap' swap.target dphys-swapfile.service zramswap.service \
    zram-config.service | while read -r name state _; do echo "swap-unit $name $state"; done
