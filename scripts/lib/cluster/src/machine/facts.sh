# shellcheck shell=sh
has() { command -v "$1" >/dev/null; }
joined() { [ ! -e "$JOINED" ] || echo joined; }
unit() { echo "unit $1 $(systemctl is-active "$1" 2>/dev/null) $(systemctl is-enabled "$1" 2>/dev/null)"; }
