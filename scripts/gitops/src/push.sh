# shellcheck shell=sh disable=SC2154 # it follows git.sh
# Makes the commit that stdin describes, on top of the branch $3, and pushes it to the branch $2.
[ -z "$3" ] || fetch "$3"
git fast-import --quiet --done --date-format=now
remote push -q "$url" "refs/heads/new:refs/heads/$2"
