# shellcheck shell=sh
# Starts read.sh and push.sh: a bare, temporary repository, and the login to the URL $1.
set -eu
url=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM PIPE
unset GIT_WORK_TREE GIT_INDEX_FILE
export GIT_DIR="$work" GIT_TERMINAL_PROMPT=0
[ -z "${FORGE_CA:-}" ] || export GIT_SSL_CAINFO="$FORGE_CA"
# shellcheck disable=SC2016 # git's own shell expands it
helper='!f() { printf "username=%s\npassword=%s\n" "$FORGE_USER" "$FORGE_PASSWORD"; }; f'
remote() { git -c credential.helper= -c credential.helper="$helper" "$@" </dev/null; }
fetch() { remote fetch -q --depth 1 --no-tags "$url" "refs/heads/$1"; }
git init -q --bare --template=
