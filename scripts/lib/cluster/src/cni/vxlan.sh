#!/bin/sh
# Written by Garboard. Keeps the tunnel to other nodes' pods, and the rules for this node's.
#
#   vxlan.sh check <TABLE    prints what differs
#   vxlan.sh apply FILE      fixes it
#
# The table's lines, where FAMILY is 4 or 6:
#   tunnel ADDRESS MAC PORT MTU    this node's end
#   range FAMILY RANGE             this node's pods
#   address FAMILY ADDRESS/LENGTH  what the node itself calls other nodes' pods from
#   peer MAC ADDRESS               another node's end
#   neighbour FAMILY GATEWAY MAC
#   route FAMILY RANGE GATEWAY
# shellcheck disable=SC2317,SC2329 # functions are called through fix and sync
set -eu
PATH=$PATH:/usr/sbin:/sbin
device=garboard-vxlan
# Both the tunnel's id and the mark of the routes that are ours to remove.
id=171
newline='
'

mode=$1
if [ "$mode" = apply ]; then
    exec 9>/run/garboard-vxlan.lock
    flock 9
    table=$(cat "$2")
else
    table=$(cat)
fi
status=0

lines() { printf '%s\n' "$table" | sed -n "s/^$1 //p"; }

# The lines of $1 that $2 lacks.
without() { printf '%s\n' "$1" | grep -vxF -e "$2" || :; }

# One failure doesn't stop the rest.
fix() {
    if [ "$mode" != apply ]; then
        echo "$*"
    elif ! "$@"; then
        echo "failed: $*" >&2
        status=1
    fi
}

# sync KIND WANTED PRESENT calls remove_KIND and add_KIND with the words of each line that differs.
sync() {
    [ "$2" != "$3" ] || return 0
    while read -r first second; do
        [ -z "$first" ] || "remove_$1" "$first" "$second"
    done <<END
$(without "$3" "$2")
END
    while read -r first second; do
        [ -z "$first" ] || "add_$1" "$first" "$second"
    done <<END
$(without "$2" "$3")
END
}

add_peer() { fix bridge fdb replace "$1" dev "$device" dst "$2" self permanent; }
remove_peer() { fix bridge fdb del "$1" dev "$device" dst "$2" self; }
add_neighbour() { fix ip "-$family" neigh replace "$1" lladdr "$2" dev "$device" nud permanent; }
remove_neighbour() { fix ip "-$family" neigh del "$1" dev "$device"; }
remove_address() { fix ip "-$family" address del "$1" dev "$device"; }
remove_route() { fix ip "-$family" route del "$1" proto "$id"; }

add_address() {
    if [ "$family" = 6 ]; then set -- "$1" nodad; else set -- "$1"; fi
    fix ip "-$family" address replace "$@" dev "$device"
}

# IPv6 gateways are link-local, and so are on the link already.
add_route() {
    if [ "$family" = 4 ]; then set -- "$1" via "$2" onlink; else set -- "$1" via "$2"; fi
    fix ip "-$family" route replace "$@" dev "$device" proto "$id"
}

# Distributions' patches put words of their own between these.
shown_after() { printf '%s\n' "$shown" | sed -n "s|.* $1 \([^ ]*\).*|\1|p"; }

sync_device() {
    # Behind a cloud's NAT no interface has the address, and the kernel picks the source.
    source=$address
    [ "$underlay" = 6 ] || [ -n "$(ip -o address show to "$address")" ] || source=''
    shown=$(ip -d -o link show dev "$device" 2>/dev/null) || shown=''
    has="$(shown_after link/ether) $(shown_after 'vxlan id') $(shown_after local) $(shown_after dstport)"
    if [ "$has" != "$mac $id $source $port" ]; then
        [ -z "$shown" ] || fix ip link delete "$device"
        # Some network cards get the outer checksum wrong when they compute it. IPv4 needs none, and the inner packet has its own.
        if [ "$underlay" = 4 ]; then set -- nolearning noudpcsum; else set -- nolearning; fi
        fix ip link add "$device" address "$mac" type vxlan id "$id" ${source:+local "$source"} dstport "$port" "$@"
        shown=''
    fi
    case $shown in
        *[,\<]UP[,\>]*" mtu $mtu "*) ;;
        *) fix ip link set dev "$device" mtu "$mtu" up ;;
    esac
}

# Naming a chain empties it, and the whole text takes effect at once.
replace_chain() {
    printf '*%s\n:%s - [0:0]\n%s\nCOMMIT\n' "$1" "$2" "$rules" | "$iptables-restore" -w --noflush
}

# sync_chain TABLE HOOK CHAIN RULES. In `filter` the jump goes before all but Kubernetes' own rules, since
# some images end their chains with REJECT. In `nat` it goes last, after the operator's own translations.
sync_chain() {
    rules=$(printf '%s\n' "$4" | sed "/^\$/d; s/^/-A $3 /")
    if [ "$("$iptables" -w -t "$1" -S "$3" 2>/dev/null | grep -e '^-A ')" != "$rules" ]; then
        fix replace_chain "$1" "$3"
    fi
    if "$iptables" -w -t "$1" -C "$2" -j "$3" 2>/dev/null; then
        return
    elif [ "$1" = nat ]; then
        fix "$iptables" -w -t "$1" -A "$2" -j "$3"
    else
        place=$("$iptables" -w -t "$1" -S "$2" | awk '/^-A/ { if (!/-j (KUBE|CNI|cali)-/) exit; n++ } END { print n + 1 }')
        fix "$iptables" -w -t "$1" -I "$2" "$place" -j "$3"
    fi
}

sync_rules() {
    if [ "$family" = 4 ]; then iptables=iptables length=32; else iptables=ip6tables length=128; fi
    # VXLAN asks for no credentials, so only nodes may send it. Nothing listens on the TCP port: the
    # kernel's refusal tells another node's check that its packet came through.
    peers='' tunnel="-p udp -m udp --dport $port"
    [ "$family" != "$underlay" ] || peers=$(lines peer | sed "s|.* \(.*\)|-s \1/$length $tunnel -j ACCEPT|")
    sync_chain filter INPUT GARBOARD-VXLAN-IN "-i $device -p tcp -m tcp --dport $port -j ACCEPT
! -p udp -j RETURN
$peers
$tunnel -j DROP"
    [ -n "$own" ] || return 0
    sync_chain filter FORWARD GARBOARD-VXLAN "-s $own -j ACCEPT$newline-d $own -j ACCEPT"
    sync_chain nat POSTROUTING GARBOARD-VXLAN "-s $own ! -d $own ! -o $device -j MASQUERADE"
}

read -r address mac port mtu <<END
$(lines tunnel)
END
case $address in *:*) underlay=6 ;; *) underlay=4 ;; esac

sync_device
sync peer "$(lines peer)" "$(bridge fdb show dev "$device" 2>/dev/null | awk '$2 == "dst" { print $1, $3 }')"
for family in 4 6; do
    own=$(lines "range $family")
    [ -n "$own" ] || [ "$family" = "$underlay" ] || continue
    sync_rules
    [ -n "$own" ] || continue
    sync address "$(lines "address $family")" \
        "$(ip "-$family" -o address show dev "$device" scope global 2>/dev/null | awk '{ print $4 }')"
    sync neighbour "$(lines "neighbour $family")" \
        "$(ip "-$family" neigh show dev "$device" nud permanent 2>/dev/null | awk '{ print $1, $3 }')"
    sync route "$(lines "route $family")" "$(ip "-$family" route show proto "$id" | awk '{ print $1, $3 }')"
done
exit "$status"
