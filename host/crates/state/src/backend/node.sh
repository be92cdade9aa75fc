#!/bin/sh
# The state folder on a node. Usage: FOLDER OPERATION ARGUMENT...
# Status 70 is a plain "no": missing, held or fenced. Status 71 is a journal shorter than the offset.
set -u
umask 077
folder=$1 operation=$2
shift 2

if [ "$operation" = acquire ] && [ ! -d "$folder/journal" ]; then
    mkdir -p "$folder/journal" || exit 1
    # Other logins must be able to tell that root has this state.
    [ "$folder" != "$3/_state/${folder##*/}" ] || chmod a+x "$3" "$3/_state"
    sync "$folder" "$folder/.." "$folder/../.." "$folder/../../.." || exit 1
fi
[ -e "$folder" ] || exit 70
cd "$folder" || exit 1

# receive FILE SIZE: input that a lost connection cut short must not pass for whole.
receive() {
    cat >"$1" && [ "$(wc -c <"$1")" -eq "$2" ] && sync "$1"
}

case $operation in
read)
    [ -e "$1" ] || exit 70
    cat "$1" || { [ -e "$1" ] || exit 70; exit 1; }
    ;;
list)
    [ -e journal ] || exit 70
    ls journal
    ;;
lock)
    for held in lock/* lock/.[!.]*; do
        [ -e "$held" ] || continue
        now=$(date +%s)
        renewed=$(date -r "$held" +%s) || { [ -e "$held" ] && exit 1; continue; }
        printf '%s\n' "$now" "$renewed" "${held#lock/}"
        cat "$held/lease.json" || [ ! -e "$held/lease.json" ]
        exit
    done
    exit 70
    ;;
acquire) # RUN SIZE ROOTS-BASE POINTER; elsewhere.sh reads the link.
    link=/var/tmp/$4
    [ ! -w "$3" ] || link=$3/$4
    [ "$folder" = "$3/_state/${folder##*/}" ] || [ -L "$link" ] || ln -s "$folder" "$link" 2>/dev/null
    staging=tmp-$1-$$
    trap 'rm -rf "$staging"' EXIT
    { mkdir -p "$staging/lock/$1" && receive "$staging/lock/$1/lease.json" "$2"; } || exit 1
    mv -f "$staging/lock" . || exit 70
    sync .
    ;;
evict) # RUN; its holder may be staging a write in there at this moment.
    tries=0
    until rm -rf "lock/$1"; do
        tries=$((tries + 1))
        [ "$tries" -lt 100 ] || exit 1
    done
    [ ! -d lock ] || sync lock
    ;;
replace) # HOLDER NAME SIZE
    staged=lock/$1/tmp-$$
    receive "$staged" "$3" && mv -f "$staged" "$2" && sync "$(dirname "$2")" && exit
    rm -f "$staged"
    [ -e "lock/$1/lease.json" ] || exit 70
    exit 1
    ;;
append) # HOLDER RUN OFFSET SIZE; writing at an offset makes a repeated or late write harmless.
    [ -d "lock/$1" ] || exit 70
    journal=journal/$2.jsonl size=0
    [ ! -e "$journal" ] || size=$(wc -c <"$journal") || exit 1
    [ "$size" -ge "$3" ] || { echo "$size"; exit 71; }
    if [ "$3" -eq 0 ]; then
        touch "journal/$2.open" && dd of="$journal" bs=65536 conv=notrunc,fsync && sync journal || exit 1
    else
        dd of="$journal" ibs=65536 obs="$3" seek=1 conv=notrunc,fsync || exit 1
    fi
    [ "$(wc -c <"$journal")" -ge $(($3 + $4)) ] || exit 1
    [ -d "lock/$1" ] || exit 70
    ;;
touch) touch "$@" ;;
remove) rm -f "$@" ;;
*) exit 1 ;;
esac
