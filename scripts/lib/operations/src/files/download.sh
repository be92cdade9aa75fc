# shellcheck shell=sh disable=SC2154
# FOLDER STAGING NAME MODE OWNER. It follows staging.sh and fetch.sh.

stage "$1" "$2"
draft=$staging/draft
fetch "$draft"
verify "$draft"
[ -z "$5" ] || chown -- "$5" "$draft" || exit
chmod "$4" "$draft" || exit
sync "$draft" 2>/dev/null || sync
[ ! -d "./$3" ] || fail "${PWD%/}/$3 is a folder"
mv -f "$draft" "./$3" || exit
sync . 2>/dev/null || true
