# shellcheck shell=sh
# $1 is a unit.
shown=$(systemctl show --property=Id,LoadState,ActiveState,SubState,Type,Result,InvocationID \
    --property=ConditionResult,ConditionTimestamp,NeedDaemonReload,FragmentPath,DropInPaths "$1") || exit
printf '%s\n' "$shown" | sed 's/=/ /'
property() { printf '%s\n' "$shown" | sed -n "s/^$1=//p"; }
id=$(property Id)
enablement=$(systemctl is-enabled "$id" 2>/dev/null)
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
