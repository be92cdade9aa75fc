# shellcheck shell=sh
lslocks --raw --noheadings --notruncate --output PID,COMMAND,PATH | sed 's/^/lock /'
if [ -n "$(ls /var/lib/dpkg/updates)" ] ||
    dpkg-query -W -f '${db:Status-Status}\n' | grep -qvxE 'installed|not-installed|config-files'; then
    echo interrupted
fi
