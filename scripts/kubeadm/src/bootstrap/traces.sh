# shellcheck shell=sh
# Prints each path that exists, and after it a kubeconfig's server.
for path; do
    if [ -f "$path" ]; then
        echo "$path $(sed -n 's/^ *server: *//p' "$path" | head -n 1)"
    elif [ -e "$path" ]; then
        echo "$path"
    fi
done
