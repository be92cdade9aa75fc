# shellcheck shell=sh disable=SC2154
# $1 is a user. In a plan, $2 may be the home that it is about to get.
entry user passwd "$1"
[ -n "$found" ] || exit 0
IFS=: read -r _ _ uid gid _ home _ <<ENTRY
$found
ENTRY
entry primary group "$gid"
home=${2:-$home}
[ -d "$home" ] || exit 0
echo home-exists
folder=$home/.ssh file=$home/.ssh/authorized_keys
is() {
    path=$1
    shift
    [ -n "$(find "$path" -prune "$@" 2>/dev/null)" ]
}
if [ -L "$folder" ]; then
    printf 'linked %s\n' "$folder"
elif [ -L "$file" ] || is "$file" -type f -links +1; then
    printf 'linked %s\n' "$file"
elif is "$folder" -user "$uid" -perm 700 && is "$file" -user "$uid" -perm 600; then
    echo private
fi
