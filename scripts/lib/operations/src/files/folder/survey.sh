# shellcheck shell=sh disable=SC2016,SC2154
# FOLDER WHICH-FILES: describes the folder, in parts that each end with a NUL. survey.rs reads them.
# The files $NAMES, $FOLDERS and $LINKS hold names from the folder's top, each ended by a NUL.

export LC_ALL=C
format='%f:%u:%g:%n//'
part() { printf '%s\0' "${1-}"; }

cd -P . && part "$PWD"
(cd -P "${HOME:-/}" 2>/dev/null && printf %s "$PWD")
part
command -v tar >/dev/null && command -v find
part
[ -d "$1" ] || exit 0
cd -P "$1" && part "$PWD" || exit
stat -c '%f:%u:%g:%U:%G' . && part || exit

if [ -s "$FOLDERS" ]; then
    cut -d ' ' -f 5 /proc/self/mountinfo && part || exit
    xargs -0 sh -c 'for name; do [ ! -d "$name" ] || printf "%s\0" "$name"; done' sh <"$FOLDERS" |
        xargs -0 sh -c 'exec find "$@" -mindepth 1 -maxdepth 1 -exec stat -c "$0" {} +' "$format" || exit
else
    part
    # Here and below, what gives no answer counts as different, and so gets a look of its own.
    [ ! -s "$NAMES" ] || xargs -0 stat -c "$format" <"$NAMES" 2>/dev/null
fi
part

[ ! -s "$NAMES" ] ||
    xargs -0 sh -c 'exec find "$@" -prune -type f -perm "$0" -exec sha256sum {} +' "$2" <"$NAMES" 2>/dev/null
part
[ ! -s "$LINKS" ] ||
    xargs -0 sh -c 'for name; do printf "%s\0" "$name"; readlink "$name"; printf "\0"; done' sh <"$LINKS" 2>/dev/null
exit 0
