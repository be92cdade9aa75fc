# shellcheck shell=sh
packages "$@"
unit iscsid
