# shellcheck shell=sh
# It runs without sudo, which would drop SSH_CONNECTION.
set -eu
PATH=$PATH:/usr/sbin:/sbin
echo "ssh ${SSH_CONNECTION-}"
routes=$(ip -4 route show && { ip -6 route show 2>/dev/null || :; })
echo "$routes" | sed 's/^/route /'
{ ip -4 rule show && ip -6 rule show; } 2>/dev/null | sed 's/^/rule /'
