# shellcheck shell=sh
for program in tailscale iptables curl apt-get systemctl; do
    if command -v "$program" >/dev/null; then echo "has $program"; fi
done
if [ -e /etc/ssl/certs/ca-certificates.crt ]; then echo 'has ca-certificates'; fi
if [ -s /var/lib/tailscale/tailscaled.state ]; then echo 'has state'; fi
if systemctl is-active --quiet tailscaled; then echo 'daemon active'; fi
if systemctl is-enabled --quiet tailscaled; then echo 'daemon enabled'; fi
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
