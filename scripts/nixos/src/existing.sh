# shellcheck shell=sh
for path; do [ ! -e "$path" ] || echo "$path"; done
