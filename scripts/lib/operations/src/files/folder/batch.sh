# shellcheck shell=sh disable=SC2154
# FOLDER STAGING OWNER: puts the content of the tar archive on stdin in the folder. It follows staging.sh.

stage "$1" "$2"
mkdir "$staging/tree" && tar -x -m -o -p -f - -C "$staging/tree" || exit
place "$staging/tree" "$3"
