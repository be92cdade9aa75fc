# shellcheck shell=sh
# Makes the home $2 for the user $1, as useradd would have.
set -e
umask 022
mkdir -p "$(dirname "$2")"
mkdir -m 700 "$2"
[ ! -d /etc/skel ] || cp -RPp /etc/skel/. "$2"
mode=$(awk '$1 == "HOME_MODE" { print $2 }' /etc/login.defs)
chmod "${mode:-700}" "$2"
chown -Rh "$1:$(id -g "$1")" "$2"
