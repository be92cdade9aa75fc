# shellcheck shell=sh
# $1 is the unpacked backup, $2 its encryption config if it has one, and the rest are its files. A file that the
# node has stays, but for that config: only the backup's own is sure to open its Secrets. The other is kept beside it.
set -e
backup=$1 key=$2
shift 2
for path; do
    saved=$backup/files$path
    if [ -e "$path" ]; then
        if [ "$path" != "$key" ] || cmp -s "$saved" "$path"; then continue; fi
        aside=$path.before-restore number=1
        while [ -e "$aside" ] && ! cmp -s "$aside" "$path"; do aside=$path.before-restore.$((number += 1)); done
        cp -p "$path" "$aside"
    fi
    mkdir -p "${path%/*}"
    cp -p "$saved" "$path.draft"
    mv "$path.draft" "$path"
done
