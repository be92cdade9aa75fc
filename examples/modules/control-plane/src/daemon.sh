#!/bin/sh
# Usage: status|stop|restart FOLDER NAME [PROGRAMS]. The flags are the lines of NAME.flags.
set -eu
verb=$1 name=$3 programs=${4:-}
[ -d "$2" ] || exit 1
cd "./$2"

# A process id may have been reused, so the program and its folder must be ours too.
running() {
    pid=$(cat "$name.pid" 2>/dev/null) &&
        [ "$(cat "/proc/$pid/comm" 2>/dev/null)" = "$name" ] &&
        [ "$(readlink "/proc/$pid/cwd")" = "$(pwd -P)" ]
}

gone() { ! running; }

within_ten_seconds() {
    for _ in $(seq 100); do
        "$1" && return
        sleep 0.1
    done
    return 1
}

stop() {
    for signal in TERM KILL; do
        running || break
        kill -s "$signal" "$pid" || true
        within_ten_seconds gone || true
    done
    gone
}

start() {
    set --
    while IFS= read -r flag; do set -- "$@" "$flag"; done <"$name.flags"
    [ -x "$programs/$name" ] || { echo "$programs/$name is not a program" >&2; exit 1; }
    setsid "$programs/$name" "$@" </dev/null >"$name.log" 2>&1 3>&- 4>&- 5>&- 6>&- 7>&- 8>&- 9>&- &
    echo $! >"$name.pid"
    within_ten_seconds running || { tail -n 20 "$name.log" >&2; exit 1; }
}

case $verb in
status) running ;;
stop) stop ;;
restart) stop && start ;;
esac
