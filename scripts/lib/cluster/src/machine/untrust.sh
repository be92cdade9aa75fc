# shellcheck shell=sh
# Removes the certificate $1. The rest is the command that rebuilds the trust store.
rm -f "$1" && shift && "$@"
