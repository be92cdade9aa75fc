# shellcheck shell=sh disable=SC2154
# Functions that extract the file `archive` into the new folder `tree`. They follow staging.sh.
#
# Current versions of tar and unzip don't write outside their folder, but they differ, and some only warn. So each
# name is checked before, and the result after.

refuse() { fail "the archive was refused, and nothing was unpacked: $1"; }

# Reads lines of a kind, as `ls -l` shows it, a space and a name.
check_names() {
    fault=$(awk '
        function refuse(why) { print why; refused = 1; exit }
        {
            kind = substr($0, 1, 1); name = substr($0, 3); path = ""
            if (name ~ /^\//) refuse(name " is an absolute name")
            count = split(name, steps, "/")
            for (i = 1; i <= count; i++) {
                if (steps[i] == "..") refuse(name " has .. in it")
                if (steps[i] == "" || steps[i] == ".") continue
                used_as_folder[path] = name
                path = path "/" steps[i]
            }
            if (kind !~ /^[-dlh]$/) refuse(name " is a device, a pipe or a socket")
            if (kind == "d") used_as_folder[path] = name; else other[path] = name
        }
        END {
            if (!refused) for (path in other) if (path in used_as_folder)
                refuse(used_as_folder[path] " would be written through " other[path] ", which is not a folder")
        }
    ') || exit
    [ -z "$fault" ] || refuse "$fault"
}

extract_tar() {
    need tar
    { tar -tf archive >names && tar -tvf archive >details; } 2>remarks ||
        { cat remarks >&2 && refuse 'it is damaged, or neither tar nor zip'; }
    [ "$(wc -l <names)" = "$(wc -l <details)" ] || refuse "a link's target has a line break in it"
    cut -c 1 details | paste -d ' ' - names | check_names || exit
    # So tar speaks of a name, or a hard link's target, that it lists only after making it harmless.
    ! grep -qi 'removing leading' remarks || refuse 'a name or a hard link in it leads out of its folder'
    tar -x -o -f archive -C tree || refuse 'tar could not extract it'
}

extract_zip() {
    need unzip
    unzip -qq -l archive >details || refuse 'it is damaged'
    sed 's/^ *[0-9]*  *[^ ]* [^ ]*   //' details >names
    sed -e '/\/$/s/^/d /' -e t -e 's/^/- /' names | check_names || exit
    # In the C locale, unzip would spell out each letter beyond ASCII.
    LC_ALL=C.UTF-8 unzip -q -o archive -d tree || refuse 'unzip could not extract it'
}

decompress() {
    need "$1"
    "$1" -d -c <archive >plain || refuse "$1 could not decompress it"
    mv -f plain archive || exit
}

check_tree() {
    # Until the hard links are counted, a file may also be one outside, so only folders are changed.
    find tree -type d ! -perm -700 -exec chmod u+rwx {} \; || exit
    [ -z "$(find tree ! -type f ! -type d ! -type l)" ] || refuse 'it holds a device, a pipe or a socket'
    # A file with more names than the tree has for it is also somewhere else.
    find tree ! -type d -links +1 -exec stat -c '%i %h' {} + >linked || exit
    sort linked | uniq -c | awk '$1 != $3 { exit 1 }' || refuse 'a hard link in it leads out of its folder'
    chmod -R u+rX,go-w,a-s tree || exit
}

# Makes the content of the folders at the top of the tree the tree. All else at its top goes.
strip_component() {
    mv tree outer && mkdir tree || exit
    for top in outer/* outer/.[!.]* outer/..?*; do
        if is_folder "$top"; then
            (enter tree && check_fit "$staging/$top" && merge "$staging/$top") || exit
        fi
    done
    rm -rf outer
}

# extract COMPONENTS-TO-STRIP
extract() {
    mkdir tree || exit
    start=$(od -A n -t x1 -N 4 archive | tr -d ' \n')
    case $start in
        1f8b*) decompress gzip ;;
        fd377a58) decompress xz ;;
        425a68*) decompress bzip2 ;;
        28b52ffd | 5?2a4d18) decompress zstd ;;
    esac
    case $start in
        504b0304 | 504b0506) extract_zip ;;
        *) extract_tar ;;
    esac
    rm -f archive
    check_tree

    left=$1
    # As for tar itself, a leading ./ is a component.
    case $(head -n 1 names) in . | ./*) left=$((left - 1)) ;; esac
    while [ "$left" -gt 0 ]; do
        strip_component
        left=$((left - 1))
    done
    [ -n "$(find tree -mindepth 1 -maxdepth 1)" ] || refuse "it holds nothing, after dropping $1 leading folders"
}
