# shellcheck shell=sh disable=SC2016 # the inner shell expands its own arguments
# Starts an init that outlives this connection. Making the folder is the lock: only one can.
set -eu
umask 077
folder=$1
shift
mkdir "$folder"
cd "$folder"
trap '' HUP
BAO_CLIENT_TIMEOUT=1h $(command -v setsid || true) sh -c '
    if bao operator init -format=json "$@" >output 2>errors; then end=done; else end=failed; fi
    sync output
    : >"$end"' init "$@" </dev/null >/dev/null 2>&1 &
