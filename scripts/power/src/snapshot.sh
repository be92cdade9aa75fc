# shellcheck shell=sh
# Moves the snapshot $1 to $2, where it appears whole.
umask 077; mkdir -p "${2%/*}/" && mv -f -- "$1" "$2.part" && mv -f -- "$2.part" "$2"
