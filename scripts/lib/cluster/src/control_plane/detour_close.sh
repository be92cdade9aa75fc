# shellcheck shell=sh
set -e
"$1" -w -t nat -F GARBOARD-DETOUR 2>/dev/null || exit 0
"$1" -w -t nat -D OUTPUT -j GARBOARD-DETOUR 2>/dev/null || :
"$1" -w -t nat -X GARBOARD-DETOUR
