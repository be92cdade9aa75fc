# shellcheck shell=sh
# Adds the user $1 to those that nix.conf trusts. On NixOS that is a link into the store, so a copy takes
# its place until the next switch.
set -eu
config=${NIX_CONF_DIR:-/etc/nix}/nix.conf
mkdir -p "${config%/*}"
{
    [ ! -e "$config" ] || cat "$config"
    printf '\nextra-trusted-users = %s\n' "$1"
} >"$config.garboard"
chmod 644 "$config.garboard"
mv -f "$config.garboard" "$config"
