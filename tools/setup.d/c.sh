# shellcheck shell=sh disable=SC2154
# What building and linting C modules needs.

need_c() {
    need_packages clang-format-19
    [ -z "${WASI_SDK_PATH:-}" ] || return 0
    need_packages clang-19 wasm-ld-19=lld-19 /usr/lib/wasm32-wasi/libc.a=wasi-libc \
        /usr/lib/llvm-19/lib/clang/19/lib/wasi/libclang_rt.builtins-wasm32.a=libclang-rt-19-dev-wasm32
}
