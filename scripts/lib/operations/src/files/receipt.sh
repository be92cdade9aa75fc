# shellcheck shell=sh
# A receipt tells whether an archive is still as it was unpacked. Its first line is a fingerprint. The names that
# came from the archive follow, each ended by a NUL, and a folder's by a slash before that.

export LC_ALL=C

# fingerprint OWNER: of the names on stdin, as they are now. Owners count only if one was asked for.
fingerprint() {
    # shellcheck disable=SC2016 # The inner shell expands these.
    xargs -0 sh -c 'find "$@" -prune -type d; find "$@" -prune ! -type d -exec stat -c "$0" {} +' \
        "%f %s %Y ${1:+%u %g} %n" 2>/dev/null | sort | sha256sum
}

names_in() { tail -n +2 "$1"; }
