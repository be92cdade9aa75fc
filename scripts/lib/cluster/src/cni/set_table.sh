# shellcheck shell=sh
# Replaces the table $2 by stdin, and has the script $1 apply it.
umask 022
cat >"$2.new" && mv "$2.new" "$2" && sh "$1" apply "$2"
