# shellcheck shell=sh
# Connects to each argument, ADDRESS/PORT, and prints it with what happened. Without the programs it prints nothing.
command -v bash >/dev/null && command -v timeout >/dev/null || exit 0
begun=0
for target; do
    # shellcheck disable=SC2016
    echo "$target $(timeout 5 bash -c 'exec 3<>"/dev/tcp/$0" && echo connected' "$target" 2>&1 | tr '\n' ' ')" &
    begun=$((begun + 1))
    [ $((begun % 100)) != 0 ] || wait
done
wait
