# shellcheck shell=sh
for program in tailscale iptables curl apt-get systemctl; do
    if command -v "$program" >/dev/null; then echo "has $program"; fi
done
if [ -e /etc/ssl/certs/ca-certificates.crt ]; then echo 'has ca-certificates'; fi
if [ -s /var/lib/tailscale/tailscaled.state ]; then echo 'has state'; fi
if systemctl is-active --quiet tailscaled; then echo 'daemon active'; fi
if systemctl is-enabled --quiet tailscaled; then echo 'daemon enabled'; fi
if [ ! -w /etc/systemd/system ]; then echo 'units read-only'; fi
for key in net/ipv4/ip_forward net/ipv6/conf/all/forwarding; do
    if grep -qsx 1 "/proc/sys/$key"; then echo "enabled $key"; fi
done
for device in $(ip -6 route show proto ra 2>/dev/null | sed -n 's/.* dev \([^ ]*\).*/\1/p'); do
    if grep -qsx 1 "/proc/sys/net/ipv6/conf/$device/accept_ra"; then echo "autoconfigured $device"; fi
done
case $(dpkg-query -W -f '${db:Status-Status}' tailscale 2>/dev/null) in
    '' | installed | not-installed | config-files) ;;
    *) echo 'package broken' ;;
esac
# shellcheck disable=SC1091
. /etc/os-release
if [ -n "${UBUNTU_CODENAME-}" ]; then
    echo "release ubuntu $UBUNTU_CODENAME"
elif [ -n "${VERSION_CODENAME-}" ]; then
    echo "release ${ID-} $VERSION_CODENAME"
fi
