# shellcheck shell=sh disable=SC2154 # it follows git.sh
# Prints the commit of the branch $2, and its name.
remote ls-remote --heads "$url" "refs/heads/$2"
