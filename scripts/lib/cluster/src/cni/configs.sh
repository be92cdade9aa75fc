# shellcheck shell=sh
if test -d "$1"; then ls "$1"; fi
