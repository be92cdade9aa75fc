# shellcheck shell=sh
mv "$1" "$1.saved" && cd "$1.saved" && rm -f output errors "done" failed && rmdir "$1.saved"
