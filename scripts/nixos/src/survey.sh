# shellcheck shell=sh
# One line each: the running system, the one that boots, the login user, and the user's groups.
readlink -e /run/current-system || echo
readlink -e /nix/var/nix/profiles/system || echo
id -un
id -Gn
