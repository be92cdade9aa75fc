# shellcheck shell=sh
# $1 is a unit.
shown=$(systemctl show --property=Id,LoadState,ActiveState,SubState,Type,Result,InvocationID \
    --property=ConditionResult,ConditionTimestamp,NeedDaemonReload,FragmentPath,DropInPaths "$1") || exit
printf '%s\n' "$shown" | sed 's/=/ /'
property() { printf '%s\n' "$shown" | sed -n "s/^$1=//p"; }
id=$(property Id)
enablement=$(systemctl is-enabled "$id" 2>/dev/null)
# This says neither yes nor no: the unit has a link by another name, or is enabled by way of those under Also=.
if [ "$enablement" = indirect ]; then
    text=$(systemctl cat "$id") || exit
    enablement=enabled
    for other in $(printf '%s\n' "$text" | sed -n 's/^Also=//p'); do
        [ "$(systemctl is-enabled "$other" 2>/dev/null)" != disabled ] || enablement=disabled
    done
    if printf '%s\n' "$text" | grep -Eq '^(Wanted|Required|Upheld)By=.'; then enablement=disabled; fi
fi
echo "enablement $enablement"

# Whether systemd has yet to read the unit's files. Older ones overlook new files, and call a masked unit stale.
case $enablement in masked*) exit 0 ;; esac
own=/etc/systemd/system/$id
[ "$(property NeedDaemonReload)" != yes ] || echo stale
case $(property FragmentPath) in '' | /usr/* | /lib/*) [ ! -s "$own" ] || [ -L "$own" ] || echo stale ;; esac
[ "$(property LoadState)" = loaded ] || exit 0
for file in "$own".d/*.conf; do
    [ -s "$file" ] || continue
    case $(property DropInPaths) in *"/${file##*/}"*) ;; *) echo stale ;; esac
done
