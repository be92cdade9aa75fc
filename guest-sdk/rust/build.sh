# shellcheck shell=sh
# Runs in the module's folder, and leaves $OUT, and in $INPUTS the files that it read.
set -eu
target=wasm32-wasip2

if ! command -v cargo >/dev/null; then
    echo "cargo is missing: install Rust from https://rustup.rs, then run: rustup target add $target" >&2
    exit 1
fi
if [ ! -d "$(rustc --print target-libdir --target $target)" ]; then
    # Garboard's `make setup` builds this where rustup can't fetch the target.
    sysroot=${XDG_CACHE_HOME:-$HOME/.cache}/garboard/wasm-sysroot
    if [ -d "$sysroot" ]; then
        export CARGO_ENCODED_RUSTFLAGS="--sysroot=$sysroot"
    else
        echo "Rust's standard library for WebAssembly is missing: run rustup target add $target" >&2
        exit 1
    fi
fi

cargo build --release --target $target --message-format json-render-diagnostics >"$OUT.json"
built=$(sed -n 's/.*"\([^"]*\.wasm\)".*/\1/p' "$OUT.json" | tail -n 1)
if [ -z "$built" ]; then
    echo 'cargo made no .wasm file: put crate-type = ["cdylib"] under [lib] in Cargo.toml' >&2
    exit 1
fi
cp "$built" "$OUT"

# Cargo lists the sources of the crates that it didn't fetch, and not what else steers it.
cp "${built%.wasm}.d" "$INPUTS"
workspace=$(cargo locate-project --workspace --message-format plain)
{
    sed -n '/"package_id":"[^"]*path+file:/s/.*"manifest_path":"\([^"]*\)".*/\1/p' "$OUT.json"
    printf '%s\n' "$workspace" "${workspace%.toml}.lock" .cargo/config.toml "${workspace%/*}/.cargo/config.toml"
} | sed 's/ /\\ /g' >>"$INPUTS"
