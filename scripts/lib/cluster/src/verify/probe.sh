# shellcheck shell=sh
# Sends packets, and changes nothing. $1 is the address of a pod of this node to send them from, or empty.
# Each further argument is a probe, `HOW ADDRESS PORT`, and its result a line `probe NUMBER WHAT HAPPENED`.
# QUERY is a DNS query as a format for printf, and LONG_QUERY one for TCP that fills several packets.
PATH=$PATH:/usr/sbin:/sbin
for program in bash timeout dd od ip; do
    command -v "$program" >/dev/null || { echo "lacks $program" && exit 0; }
done

enter=''
if [ -n "$1" ]; then
    for space in /run/netns/*; do
        if [ -n "$(nsenter "--net=$space" ip -o address show to "$1" 2>/dev/null)" ]; then
            enter="nsenter --net=$space"
            echo from-pod
            break
        fi
    done
fi
shift

# bash opens the sockets. dd makes one datagram of what printf writes in pieces, and od prints the byte
# of the reply that holds its status.
# shellcheck disable=SC2016
send='
if [ "$1" = query ]; then exec 3<>"/dev/udp/$2/$3"; else exec 3<>"/dev/tcp/$2/$3"; fi || exit
echo connected
case $1 in
    connect) exit ;;
    query) printf "$QUERY" | dd bs=512 count=1 iflag=fullblock status=none >&3; at=3 ;;
    long-query) printf "$LONG_QUERY" >&3; at=5 ;;
esac
byte=$(dd bs=512 count=1 status=none <&3 | od -An -tu1 -j "$at" -N 1)
[ -z "$byte" ] || echo "status=$((byte % 16))"
'
number=0
for probe; do
    # shellcheck disable=SC2086 # both hold several words
    { said=$($enter timeout "$SECONDS_EACH" bash -c "$send" bash $probe 2>&1 | tr '\n' ' ') && echo "probe $number $said"; } &
    number=$((number + 1))
done
for family in -4 -6; do ip "$family" route show proto 171 2>/dev/null; done | sed 's/ .*//; s/^/route /'
wait
