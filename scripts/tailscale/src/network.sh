#!/bin/sh
# Written by Garboard. Usage: tailscale.sh check|watch|remove TABLE
#   check    prints what differs from the table
#   watch    mends that, again and again
#   remove   takes away the rules and routes
# The rules stand in chains of their own, and the routes have a protocol number of their own.
set -euf
mode=$1 table=$2
protocol=213
former_rp_filter=/run/garboard-tailscale.rp_filter

entries() {
    if [ "$mode" != remove ]; then sed -n "s/^$1 //p" "$table"; fi
}

# Reports a difference, and succeeds if it is to be mended.
differs() {
    echo "$1"
    [ "$mode" != check ]
}

set_kernel() {
    if [ "$(cat "/proc/sys/$1")" != "$2" ] && differs "$1 is not $2"; then echo "$2" >"/proc/sys/$1"; fi
}

holds_rules() {
    present=$(iptables -w -t "$kind" -S "$chain" 2>/dev/null) || return 1
    [ "$(echo "$present" | grep -c '^-A')" = "$(echo "$rules" | grep -c .)" ] || return 1
    echo "$rules" | while read -r rule; do
        # shellcheck disable=SC2086
        iptables -w -t "$kind" -C "$chain" $rule 2>/dev/null || exit 1
    done
}

converge_chain() {
    kind=$1 parent=$2 chain=GARBOARD-TS-$2 wanted_jumps=0
    rules=$(entries "$parent")
    if [ -n "$rules" ]; then
        wanted_jumps=1
        if ! holds_rules && differs "the rules of $chain differ"; then
            # Naming the chain empties it, in the same transaction that fills it.
            printf '*%s\n:%s - [0:0]\n%s\nCOMMIT\n' "$kind" "$chain" "$(echo "$rules" | sed "s/^/-A $chain /")" |
                iptables-restore -w --noflush
        fi
    elif ! iptables -w -t "$kind" -S "$chain" >/dev/null 2>&1; then
        return 0
    fi
    listed=$(iptables -w -t "$kind" -S "$parent")
    jumps=$(echo "$listed" | grep -cx -e "-A $parent -j $chain" || true)
    # Others, such as kube-proxy, put their jumps first too. So ours moves only from behind a rule that ends the chain.
    ends=$(echo "$listed" | sed "/ -j $chain\$/q" | grep -cE "^-A $parent -j (DROP|REJECT|ufw-reject-)" || true)
    if [ "$jumps" != "$wanted_jumps" ] || { [ "$jumps" != 0 ] && [ "$ends" != 0 ]; }; then
        if differs "the jumps from $parent to $chain differ"; then
            while [ "$jumps" -gt 0 ]; do
                iptables -w -t "$kind" -D "$parent" -j "$chain"
                jumps=$((jumps - 1))
            done
            if [ -n "$rules" ]; then iptables -w -t "$kind" -I "$parent" -j "$chain"; fi
        fi
    fi
    if [ -z "$rules" ] && differs "$chain is not wanted"; then
        iptables -w -t "$kind" -F "$chain"
        iptables -w -t "$kind" -X "$chain"
    fi
}

# The kernel takes the greater of this and `all`, so 2 (loose) here leaves other interfaces as strict as they were.
converge_rp_filter() {
    if [ -e "$former_rp_filter" ]; then
        read -r key value <"$former_rp_filter"
        if [ "$key" != "$(entries loose)" ] && differs "$key is still loose"; then
            if [ -e "/proc/sys/$key" ]; then echo "$value" >"/proc/sys/$key"; fi
            rm "$former_rp_filter"
        fi
    fi
    for key in $(entries loose); do
        [ -e "/proc/sys/$key" ] || continue
        value=$(cat "/proc/sys/$key")
        if [ "$value" != 2 ] && [ "$mode" != check ]; then echo "$key $value" >"$former_rp_filter"; fi
        set_kernel "$key" 2
    done
}

converge_routes() {
    peers=$(entries peer)
    routes=$(ip -4 route show proto "$protocol")
    for peer in $(echo "$routes" | cut -d ' ' -f 1); do
        if ! echo "$peers" | grep -qxF "$peer" && differs "the route to $peer is not wanted"; then
            ip route del "$peer" proto "$protocol"
        fi
    done
    [ -n "$address" ] || return 0
    for peer in $peers; do
        if ! echo "$routes" | grep -q "^$peer dev $interface .*src $address " && differs "$peer has no route"; then
            # The metric keeps it from replacing a route of somebody else's.
            ip route replace "$peer" dev "$interface" src "$address" proto "$protocol" metric "$protocol"
        fi
    done
}

# Prints nothing while the interface is missing, down or without an address.
own_address() {
    ip -4 -o address show dev "$interface" up 2>/dev/null | sed -n '1s|.* inet \([0-9.]*\).*|\1|p'
}

converge() {
    interface=$(entries interface)
    address=$(own_address)
    for key in $(entries enable); do set_kernel "$key" 1; done
    converge_chain filter INPUT
    converge_chain filter FORWARD
    converge_chain nat POSTROUTING
    converge_rp_filter
    converge_routes
}

converge
while [ "$mode" = watch ]; do
    for _ in 1 2 3 4 5 6 7 8 9 10; do
        sleep 3
        [ "$(own_address)" = "$address" ] || break
    done
    converge
done
