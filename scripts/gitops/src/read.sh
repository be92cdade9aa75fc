# shellcheck shell=sh disable=SC2154 # it follows git.sh
# Prints four lists, each of names that end in NUL and closed by another NUL: the branches, the
# commit, its files, and those with a plain Secret. Then the objects that stdin names.
remote ls-remote --heads "$url" >"$work/heads"
cut -f2 "$work/heads" >"$work/branches"
tr '\n' '\0' <"$work/branches"
printf '\0'
grep -qxF "refs/heads/$2" "$work/branches" || exit 0
fetch "$2"
commit=$(git rev-parse FETCH_HEAD)
printf '%s\0\0' "$commit"
git ls-tree -r -z --name-only "$commit"
printf '\0'
git grep -lz --all-match -E -e '^kind: *Secret[[:space:]]*$' -e '^(data|stringData):' "$commit" \
    >"$work/secrets" || [ $? = 1 ]
git grep -lz '^sops:' "$commit" >"$work/encrypted" || [ $? = 1 ]
tr '\0' '\n' <"$work/encrypted" >"$work/patterns"
tr '\0' '\n' <"$work/secrets" | grep -vxFf "$work/patterns" | cut -d: -f2- | tr '\n' '\0'
printf '\0'
sed "s/^/$commit:/" | git cat-file --batch='%(objecttype) %(objectsize)'
