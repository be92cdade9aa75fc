# shellcheck shell=sh
# Runs in the module's folder, and leaves $OUT, and in $INPUTS the files that it read.
set -eu

missing() {
    echo "$1 is missing. On Debian or Ubuntu, run:" >&2
    echo "  apt-get install clang-19 lld-19 wasi-libc libclang-rt-19-dev-wasm32" >&2
    echo "Elsewhere, unpack wasi-sdk (https://github.com/WebAssembly/wasi-sdk) and set WASI_SDK_PATH to its folder." >&2
    exit 1
}

if [ -n "${WASI_SDK_PATH:-}" ]; then
    clang=$WASI_SDK_PATH/bin/clang target=wasm32-wasip1 sysroot=$WASI_SDK_PATH/share/wasi-sysroot
    if [ ! -x "$clang" ] || [ ! -d "$sysroot" ]; then
        echo "WASI_SDK_PATH is $WASI_SDK_PATH, which lacks bin/clang or share/wasi-sysroot: set it to wasi-sdk's folder, or unset it" >&2
        exit 1
    fi
else
    clang=$(command -v clang-19 || command -v clang) || missing clang
    target=wasm32-wasi sysroot=/usr
    [ -f /usr/lib/$target/libc.a ] || missing "The C library for WebAssembly"
    [ -f "$("$clang" --target=$target -print-libgcc-file-name)" ] || missing "clang's runtime for WebAssembly"
    command -v "$("$clang" --target=$target -print-prog-name=wasm-ld)" >/dev/null || missing "The linker wasm-ld"
fi

compile() { "$clang" --target=$target --sysroot="$sysroot" -Os -I"$SDK" -I"$SDK/bindings" "$@"; }

# The bindings take the longest, and go when the SDK is replaced.
bindings=$SDK/bindings/$target.o
[ -f "$bindings" ] || compile -w -c "$SDK/bindings/workflow.c" -o "$bindings"

set -- ./*.c
[ ! -f compile_flags.txt ] || set -- @compile_flags.txt "$@"
# With the stack first in memory, its overflow traps and overwrites nothing.
compile -mexec-model=reactor -Wl,--stack-first,-z,stack-size=262144,--strip-debug "$@" "$SDK"/src/*.c "$bindings" -o "$OUT"
compile -w -MM "$@" >"$INPUTS"
