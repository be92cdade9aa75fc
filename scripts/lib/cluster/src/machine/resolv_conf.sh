# shellcheck shell=sh
# A plain write would follow the symlink that resolv.conf often is. $2 is the backup.
set -e
cat >"$1.new"
chmod 644 "$1.new"
if [ ! -e "$2" ] && [ ! -L "$2" ] && { [ -e "$1" ] || [ -L "$1" ]; }; then cp -pP "$1" "$2"; fi
mv "$1.new" "$1"
