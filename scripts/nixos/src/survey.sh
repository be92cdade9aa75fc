# shellcheck shell=sh
echo "running $(readlink -e /run/current-system)"
echo "booting $(readlink -e /nix/var/nix/profiles/system)"
printf 'inhibitors %s\n' "$(tr -d '\n' 2>/dev/null </run/current-system/switch-inhibitors)"
for part in kernel initrd kernel-modules; do
    [ "$(readlink "/run/booted-system/$part")" = "$(readlink "/run/current-system/$part")" ] || echo "unbooted $part"
done
echo "user $(id -un)"
echo "groups $(id -Gn)"
