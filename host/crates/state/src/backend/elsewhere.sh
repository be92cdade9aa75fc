#!/bin/sh
# Prints where else on this node the environment has state. Usage: FOLDER ROOTS-BASE NAME POINTER
# Status 71: root may have some, which this login can't see, and it has none of its own.
set -u
own=$1 base=$2 name=$3 pointer=$4

# shellcheck disable=SC3013 # Every shell that can be /bin/sh has -ef.
is_own() { [ "$1" = "$own" ] || [ "$1" -ef "$own" ]; }

check() {
    [ -d "$1" ] && ! is_own "$1" || return 0
    printf '%s\n' "$1"
    exit
}

check "$base/_state/$name"
if [ "$own" = "$base/_state/$name" ]; then
    while IFS=: read -r _ _ _ _ _ home _; do check "$home/.garboard/_state/$name"; done </etc/passwd
    for home in /home/*; do check "$home/.garboard/_state/$name"; done
fi

# One user can't see into another's folder, so each leaves a link to it where all can.
for link in "$base/$pointer" "/var/tmp/$pointer"; do
    [ -L "$link" ] || continue
    target=$(readlink "$link")
    ! is_own "$target" || continue
    case $(LC_ALL=C ls -d "$target" 2>&1) in *'No such file'*) continue ;; esac
    printf '%s, as the link %s says\n' "$target" "$link"
    exit
done

[ ! -d "$own" ] || exit 0
for folder in "$base" "$base/_state"; do
    [ ! -d "$folder" ] || [ -x "$folder" ] || exit 71
done
