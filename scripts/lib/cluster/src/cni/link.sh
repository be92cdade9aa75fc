# shellcheck shell=sh
# What a node's network is like. $1 is its cluster address, $2 the path of its table, and $3 that of its CNI
# config. $4, if given, is another node's address, and asks for what a node needs before it joins.
PATH=$PATH:/usr/sbin:/sbin
resolved() { case $1 in *:*) echo "$1" ;; *) getent ahosts "$1" | awk '!/^(127\.|::1 )/ { print $1; exit }' ;; esac }
word_after() { sed -n "s/.* $1 \([^ ]*\).*/\1/p" | head -n 1; }

own=$(resolved "$1")
device=$([ -z "$own" ] || ip -o address show to "$own" | awk '$2 != "lo" { print $2; exit }')
[ -n "$device" ] || device=$({ ip -4 route show default; ip -6 route show default; } 2>/dev/null | word_after dev)
if [ -n "$device" ]; then
    echo "mtu $(ip -o link show dev "$device" | word_after mtu)"
fi
if [ -e "$2" ]; then
    echo "table $(sha256sum <"$2" | cut -c -64)"
    sed -n 's/^tunnel .* /tunnel-mtu /p' "$2"
fi
[ ! -e "$3" ] || sed -n 's/.*"mtu": *\([0-9]*\).*/config-mtu \1/p' "$3"

[ -n "${4:-}" ] || exit 0
echo "address $own"
other=$(resolved "$4")
[ -z "$other" ] || ip -o route get "$other" 2>/dev/null | word_after via | sed 's/^/router /'
[ -z "$device" ] || ip -o address show dev "$device" scope global | awk '{ print "family", $3 }'
if command -v modprobe >/dev/null && [ ! -d /sys/module/vxlan ] && ! modprobe --dry-run --quiet vxlan; then
    echo lacks-vxlan
fi
iptables -w -S FORWARD 2>/dev/null | sed -n -E 's/^-A FORWARD -j (REJECT|DROP).*/forward-ends-in \1/p'
