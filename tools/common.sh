# shellcheck shell=sh
# Shared by the scripts in this folder, which run from the top of the checkout.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/garboard
# shellcheck disable=SC2034
wasm_sysroot=$cache/wasm-sysroot
PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin:/usr/sbin:/sbin

say() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }

die() {
    say "$@"
    exit 1
}

have() { command -v "$1" >/dev/null 2>&1; }

rustc_has_wasm_target() {
    set -- "$(rustc --print target-libdir --target wasm32-wasip2)"/libstd-*.rlib
    [ -f "$1" ]
}

# Makes $scratch, a folder that goes when the script ends.
make_scratch() {
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    trap 'exit 130' INT TERM HUP
}
