# shellcheck shell=sh
echo "running $(readlink -e /run/current-system)"
echo "booting $(readlink -e /nix/var/nix/profiles/system)"
echo "user $(id -un)"
echo "groups $(id -Gn)"
