# shellcheck shell=sh disable=SC2154
# $1 is a user, $2 its wanted home and $3 its wanted shell, or empty. The other arguments are groups.
# With HAS_HASH set, stdin has the hash of the wanted password.
name=$1 home=$2
[ ! -x "$3" ] || echo shell-exists
shift 3
for group; do entry "group $group" group "$group"; done
homes=$(sed -n 's/^HOME=//p' /etc/default/useradd 2>/dev/null)
echo "homes ${homes:-/home}"
hash=$(cat)
if [ -n "${HAS_HASH-}" ]; then
    case $hash in
        '!' | '*') ;;
        *[!A-Za-z0-9./$=,+-]*) echo malformed ;;
        '$'?*'$'?*) ;;
        *) echo malformed ;;
    esac
fi

entry user passwd "$name"
[ -n "$found" ] || exit 0
IFS=: read -r _ _ uid gid _ old_home _ <<ENTRY
$found
ENTRY
entry primary group "$gid"
awk -F: -v name="$name" 'index("," $4 ",", "," name ",") { print "member", $1 }' /etc/group
[ ! -e "${home:-$old_home}" ] || echo home-exists
if [ -e "$old_home" ]; then
    echo old-home-exists
    [ -n "$(find "$old_home" -prune -user "$uid")" ] || echo foreign-home
    below=$(cd -P "$old_home" && pwd | sed 's/ /\\040/g')/ awk 'index($2 "/", ENVIRON["below"]) == 1 { print "mounted" }' /proc/mounts
fi

old_hash=$(awk -F: -v name="$name" '$1 == name { print $2 }' /etc/shadow 2>/dev/null)
case $old_hash in '!'*) echo locked ;; esac
case $old_hash in *[!!]*) echo hash ;; esac
case $old_hash in "$hash" | "!$hash") echo same-hash ;; esac
