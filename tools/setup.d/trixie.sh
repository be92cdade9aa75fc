# shellcheck shell=sh disable=SC2154
# sudo-rs and uutils, from Debian 13. They are unpacked in the cache with their own C library, and never installed.

trixie_apt() {
    apt-get -qq -o Dir::Etc::SourceList="$scratch/trixie/sources.list" -o Dir::Etc::SourceParts=/dev/null \
        -o Dir::State::Lists="$scratch/trixie/lists" -o Dir::State::Status=/dev/null -o Dir::Cache="$scratch/trixie" \
        -o Acquire::Languages=none -o APT::Sandbox::User="$(id -un)" "$@"
}

need_trixie_lists() {
    have apt-get || die "the tests take programs from Debian 13, which needs apt-get"
    keyring=/usr/share/keyrings/debian-archive-keyring.gpg
    need_packages "$keyring=debian-archive-keyring"
    if [ ! -d "$scratch/trixie" ]; then
        mkdir -p "$scratch/trixie/lists/partial"
        echo "deb [signed-by=$keyring] ${DEBIAN_MIRROR:-http://deb.debian.org/debian} trixie main" \
            >"$scratch/trixie/sources.list"
        trixie_apt update
    fi
}

# unpack_from_trixie PACKAGE... leaves their files in $scratch/trixie/root.
unpack_from_trixie() {
    need_trixie_lists
    need_packages patchelf
    say "unpacking from Debian 13 into $cache/tools: $*"
    (cd "$scratch/trixie" && trixie_apt download "$@") || die "can't download $* from Debian 13"
    for package; do dpkg-deb --extract "$scratch/trixie/$package"_*.deb "$scratch/trixie/root"; done
}

# keep_from_trixie NAME PROGRAM RUNS-FROM makes $cache/tools/NAME.part, with the program and its libraries.
keep_from_trixie() {
    part=$cache/tools/$1.part
    rm -rf "$part"
    mkdir -p "$part/bin" "$part/lib"
    cp -P "$scratch"/trixie/root/usr/lib/*-linux-*/*.so* "$part/lib/"
    cp "$scratch/trixie/root$2" "$part/bin/"
    loader=$(patchelf --print-interpreter "$part/bin/${2##*/}")
    patchelf --set-interpreter "$3/lib/${loader##*/}" --force-rpath --set-rpath "$3/lib" "$part/bin/${2##*/}"
}

need_uutils() {
    [ ! -d "$cache/tools/uutils" ] || return 0
    unpack_from_trixie rust-coreutils libc6 libselinux1 libpcre2-8-0
    keep_from_trixie uutils /usr/bin/coreutils "$cache/tools/uutils"
    for program in "$scratch"/trixie/root/usr/lib/cargo/bin/coreutils/*; do ln -s coreutils "$part/bin/${program##*/}"; done
    mv "$part" "$cache/tools/uutils"
}

# It is setuid only where a test copies it to: a folder that is private to one node's mount namespace.
need_sudo_rs() {
    [ ! -d "$cache/tools/sudo-rs" ] || return 0
    unpack_from_trixie sudo-rs libc6
    keep_from_trixie sudo-rs /usr/lib/cargo/bin/sudo /run/sudo/sudo-rs
    mv "$part" "$cache/tools/sudo-rs"
}
