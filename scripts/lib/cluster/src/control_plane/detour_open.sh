# shellcheck shell=sh
# $1 is iptables or ip6tables, $2 and $3 the endpoint, and $4 where it is to lead.
set -e
"$1" -w -t nat -F GARBOARD-DETOUR 2>/dev/null || "$1" -w -t nat -N GARBOARD-DETOUR
"$1" -w -t nat -A GARBOARD-DETOUR -d "$2" -p tcp --dport "$3" -j DNAT --to-destination "$4"
"$1" -w -t nat -C OUTPUT -j GARBOARD-DETOUR 2>/dev/null || "$1" -w -t nat -I OUTPUT -j GARBOARD-DETOUR
