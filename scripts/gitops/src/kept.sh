# shellcheck shell=sh
# Says what became of an init. Its output counts once it is whole, even if the pod ended just then.
if [ ! -e "$1" ]; then
    echo nothing
elif [ -e "$1/done" ] || { [ -e "$1/output" ] && grep -q '^}' "$1/output"; }; then
    echo keys
elif [ -e "$1/failed" ]; then
    echo failure
    cat "$1/errors"
else
    echo running
fi
