# shellcheck shell=sh disable=SC2154
# FOLDER STAGING RECEIPT OWNER COMPONENTS-TO-STRIP [UPLOADED-ARCHIVE]. It follows staging.sh, fetch.sh, receipt.sh
# and archive.sh.

file_names() { tr '\0' '\n' | grep -v '/$' | sort -u; }

# Another version's receipt must not outlive its files: a new file can have an old one's size and time. One of
# $NEIGHBOURS is another archive's of this run, and only gives up the names that this archive has too.
update_other_receipts() {
    file_names <"$staging/names" >"$staging/new"
    for old in ./.garboard-unpacked-*; do
        [ -f "$old" ] || continue
        names_in "$old" 2>/dev/null | file_names | sort - "$staging/new" | uniq -d | grep -q . || continue
        case " ${NEIGHBOURS-} " in
            *" ${old#./}= "*) keep_rest "$old" '' ;;
            *" ${old#./}=owned "*) keep_rest "$old" owned ;;
            *) rm -f "$old" ;;
        esac
    done
}

# keep_rest RECEIPT OWNER
keep_rest() {
    names_in "$1" | tr '\0' '\n' | grep -vxF -f "$staging/new" | tr '\n' '\0' >"$staging/rest"
    write_receipt "$1" "$2" "$staging/rest"
}

# write_receipt RECEIPT OWNER NAMES
write_receipt() {
    (umask 077 && { fingerprint "$2" <"$3" && cat "$3"; } >"$staging/receipt") || exit
    rm -f "$1" && mv "$staging/receipt" "$1" || exit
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
update_other_receipts
place "$staging/tree" "$4"
write_receipt "./$3" "$4" "$staging/names"
