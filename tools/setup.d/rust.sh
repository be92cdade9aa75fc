# shellcheck shell=sh disable=SC2154
# Rust, and its standard library for the workflows' target.

need_rust() {
    least=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
    have cargo || install_rust "$least"
    rustc --version | version_at_least "$least" || die "Rust $least or newer is needed: run rustup update"
}

install_rust() {
    find_platform
    case $os in darwin) host=apple-darwin ;; *) host=unknown-linux-gnu ;; esac
    case $arch in arm64) host=aarch64-$host ;; *) host=x86_64-$host ;; esac
    say "installing Rust $1 with rustup in ${CARGO_HOME:-$HOME/.cargo}"
    url=https://static.rust-lang.org/rustup/dist/$host/rustup-init
    download "$url" "$url.sha256"
    chmod +x "$scratch/rustup-init"
    "$scratch/rustup-init" -y --quiet --no-modify-path --profile minimal --default-toolchain "$1"
}

# need_rust_component COMPONENT CARGO_COMMAND
need_rust_component() {
    if cargo "$2" --version >/dev/null 2>&1; then return; fi
    say "adding $1 with rustup"
    rustup component add "$1" || die "install $1 for your Rust, then try again"
}

need_wasm_target() {
    if rustc_has_wasm_target; then return; fi
    if [ "$(cat "$wasm_sysroot/rustc-version" 2>/dev/null)" = "$(rustc --version)" ]; then return; fi
    if have rustup; then
        say "adding the target wasm32-wasip2 with rustup"
        if rustup target add wasm32-wasip2; then return; fi
    fi
    build_wasm_sysroot
}

# Builds the standard library from source, on the system's wasi-libc. It suits only the rustc that built it.
build_wasm_sysroot() {
    say "building the standard library for wasm32-wasip2 in $wasm_sysroot, which takes a minute or two"
    libc=/usr/lib/wasm32-wasi
    need_packages "$libc/libc.a=wasi-libc"
    library=$(rustc --print sysroot)/lib/rustlib/src/rust/library
    if [ ! -d "$library" ]; then
        from_conda_forge "$scratch/source" --no-deps "rust-src=$(rustc --version | cut -d ' ' -f 2)" ||
            die "install Rust's wasm32-wasip2 target, or its source (rust-src), or micromamba; then try again"
        library=$scratch/source/lib/rustlib/src/rust/library
    fi

    cargo init --quiet --lib --vcs none --name empty "$scratch/empty"
    env -u CARGO_ENCODED_RUSTFLAGS RUSTC_BOOTSTRAP=1 RUSTFLAGS=-Cembed-bitcode=yes \
        __CARGO_TESTS_ONLY_SRC_ROOT="$library" \
        cargo build --quiet --release --manifest-path "$scratch/empty/Cargo.toml" --target-dir "$scratch/target" \
        --target wasm32-wasip2 -Zbuild-std=std,panic_abort

    built=$scratch/target/wasm32-wasip2/release/deps
    staged=$scratch/sysroot/lib/rustlib/wasm32-wasip2/lib
    rm "$built"/libempty-*
    mkdir -p "$staged/self-contained" "$cache"
    cp "$built"/*.rlib "$built"/*.rmeta "$staged"
    cp "$libc/libc.a" "$libc"/crt1-*.o "$staged/self-contained"
    rm -rf "$wasm_sysroot"
    mv "$scratch/sysroot" "$wasm_sysroot"
    rustc --version >"$wasm_sysroot/rustc-version"
}
