# shellcheck shell=sh disable=SC2154
# FOLDER STAGING OWNER: puts the content of the tar archive on stdin in the folder. It follows staging.sh.
# In that archive, NUL and ~ have changed places.

stage "$1" "$2"
mkdir "$staging/tree" && tr '\000~' '~\000' | tar -x -m -o -p -f - -C "$staging/tree" || exit
place "$staging/tree" "$3"
