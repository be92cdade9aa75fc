# shellcheck shell=sh
# Prints the status and the last log lines of the unit $1.
systemctl status --no-pager --full --lines=0 "$1" 2>&1
journalctl --no-pager --lines=25 --unit "$1"
