# shellcheck shell=sh
has() { command -v "$1" >/dev/null; }
joined() { [ ! -e /etc/kubernetes/kubelet.conf ] || echo joined; }
unit() { echo "unit $1 $(systemctl is-active "$1" 2>/dev/null) $(systemctl is-enabled "$1" 2>/dev/null)"; }
packages() {
    has dpkg-query || { echo 'this is neither Debian nor Ubuntu; replace the group "prepare"' >&2; exit 1; }
    [ $# = 0 ] || dpkg-query -W -f 'package ${Package} ${db:Status-Status} ${db:Status-Want} ${Version}\n' "$@" 2>/dev/null
    # Status 1 only says that some package is unknown.
    [ $? -le 1 ] || exit 1
}
