# shellcheck shell=sh disable=SC2154
# Fetching from conda-forge and from makers' own releases.

# from_conda_forge FOLDER ARGUMENT...
from_conda_forge() {
    prefix=$1
    shift
    have micromamba || return 1
    say "installing from conda-forge in $prefix: $*"
    rm -rf "$prefix"
    micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
}

fetch() {
    curl --fail --silent --show-error --location --proto '=https' --retry 2 --connect-timeout 20 \
        --output "$2" "$1" || die "can't download $1"
}

sha256() {
    if have sha256sum; then sha256sum <"$1"; else shasum -a 256 <"$1"; fi | cut -d ' ' -f 1
}

# download URL SUMS_URL leaves the file in $scratch, under its own name. Its SHA-256 must be the one pinned
# in the file `sums` or, if there is none, the one that its maker publishes at SUMS_URL.
download() {
    need_packages curl /etc/ssl/certs=ca-certificates
    say "downloading $1"
    expected=$(awk -v url="$1" '$2 == url { print $1 }' tools/setup.d/sums)
    if [ -z "$expected" ]; then
        fetch "$2" "$scratch/sums"
        expected=$(awk -v name="${1##*/}" '
            { sub(/^\*/, "", $2); sub(/.*\//, "", $2) }
            NF == 1 || $2 == name { print $1; exit }' "$scratch/sums")
    fi
    fetch "$1" "$scratch/${1##*/}"
    actual=$(sha256 "$scratch/${1##*/}")
    [ "$actual" = "$expected" ] || die "$1 has the SHA-256 $actual, not ${expected:-a published one}"
}

# Sets $os and $arch as Go spells them.
find_platform() {
    os=$(uname -s | tr '[:upper:]' '[:lower:]')
    case $(uname -m) in
        x86_64) arch=amd64 ;;
        aarch64 | arm64) arch=arm64 ;;
        *) die "no releases are known for $os on $(uname -m): put the programs on PATH" ;;
    esac
    export os arch
}
