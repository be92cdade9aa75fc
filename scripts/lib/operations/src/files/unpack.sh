# shellcheck shell=sh disable=SC2154
# FOLDER STAGING RECEIPT OWNER COMPONENTS-TO-STRIP [UPLOADED-ARCHIVE]. It follows staging.sh, fetch.sh, receipt.sh
# and archive.sh.

file_names() { tr '\0' '\n' | grep -v '/$' | sort -u; }

# Another version's receipt must not outlive its files: a new file can have an old one's size and time.
drop_outdated_receipts() {
    file_names <"$staging/names" >"$staging/new"
    for old in ./.garboard-unpacked-*; do
        if [ -f "$old" ] && names_in "$old" 2>/dev/null | file_names | sort - "$staging/new" | uniq -d | grep -q .; then
            rm -f "$old"
        fi
    done
}

stage "$1" "$2"
if [ -n "${6-}" ]; then
    # A copy, which nobody else can have open.
    [ -f "./$6" ] && cat "./$6" >"$staging/archive" && rm -f "./$6" || exit
fi
need awk find stat xargs
[ -n "${6-}" ] || fetch "$staging/archive"
verify "$staging/archive"
(
    cd -P "$staging" && extract "$5" && enter tree &&
        { find . -mindepth 1 -type d -exec printf '%s/\0' {} + && find . ! -type d -print0; } >../names
) || exit

check_fit "$staging/tree"
drop_outdated_receipts
place "$staging/tree" "$4"
umask 077
{ fingerprint "$4" <"$staging/names" && cat "$staging/names"; } >"$staging/receipt" || exit
rm -f "./$3" && mv "$staging/receipt" "./$3"
