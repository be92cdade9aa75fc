#!/bin/sh
# Written by Garboard. Keeps the routes to other nodes' pods, and the rules for this node's.
#
#   bridge.sh check <TABLE    prints what differs
#   bridge.sh apply FILE      mends it
#
# A table's line is `4|6 RANGE GATEWAY`, and the gateway of this node's own range is `here`.
set -eu
PATH=$PATH:/usr/sbin:/sbin
# Marks the routes that are ours to remove.
protocol=171
chain=GARBOARD-BRIDGE
newline='
'

mode=$1
if [ "$mode" = apply ]; then
    exec 9>/run/garboard-bridge.lock
    flock 9
    table=$(cat "$2")
else
    table=$(cat)
fi
status=0

has_line() {
    case $newline$1$newline in *"$newline$2$newline"*) return 0 ;; esac
    return 1
}

# One failure doesn't stop the rest: a route to a lost subnet must not cost the others theirs.
mend() {
    if [ "$mode" != apply ]; then
        echo "$*"
    elif ! "$@"; then
        echo "failed: $*" >&2
        status=1
    fi
}

sync_routes() {
    present=$(ip "-$family" route show proto "$protocol" | while read -r range _ gateway _; do
        echo "$family $range $gateway"
    done)
    while read -r its range gateway; do
        if [ -n "$its" ] && ! has_line "$table" "$its $range $gateway"; then
            mend ip "-$family" route del "$range" proto "$protocol"
        fi
    done <<END
$present
END
    while read -r its range gateway; do
        if [ "$its" = "$family" ] && [ "$gateway" != here ] && ! has_line "$present" "$its $range $gateway"; then
            mend ip "-$family" route replace "$range" via "$gateway" proto "$protocol"
        fi
    done <<END
$table
END
}

# Naming a chain empties it, and the whole text takes effect at once.
# shellcheck disable=SC2317,SC2329 # called through mend
replace_chain() {
    printf '*%s\n:%s - [0:0]\n%s\nCOMMIT\n' "$1" "$chain" "$rules" | "$iptables-restore" -w --noflush
}

# The jump goes last, so that kube-proxy's rules and the operator's come first.
sync_chain() {
    if [ "$("$iptables" -w -t "$1" -S "$chain" 2>/dev/null | grep -e '^-A ')" != "$rules" ]; then
        mend replace_chain "$1"
    fi
    if ! "$iptables" -w -t "$1" -C "$2" -j "$chain" 2>/dev/null; then
        mend "$iptables" -w -t "$1" -A "$2" -j "$chain"
    fi
}

for family in 4 6; do
    own='' spared=''
    while read -r its range gateway; do
        [ "$its" = "$family" ] || continue
        spared="$spared-A $chain -d $range -j RETURN$newline"
        [ "$gateway" != here ] || own=$range
    done <<END
$table
END
    [ -n "$own" ] || continue
    if [ "$family" = 4 ]; then iptables=iptables; else iptables=ip6tables; fi

    rules="$spared-A $chain -s $own -j MASQUERADE"
    sync_chain nat POSTROUTING
    # Docker and some firewalls make FORWARD's policy DROP.
    rules="-A $chain -s $own -j ACCEPT$newline-A $chain -d $own -j ACCEPT"
    sync_chain filter FORWARD
    sync_routes
done
exit "$status"
