# shellcheck shell=sh disable=SC2154
# The virtual machines' disk, repositories and bundles. docs/cluster-bed.md describes them.

cluster_cache=$cache/cluster

# once NAME COMMAND... runs the command with a new folder as its last argument, and keeps that folder as NAME.
once() {
    made=$cluster_cache/$1
    shift
    [ ! -d "$made" ] || return 0
    say "making $made"
    rm -rf "$made.part"
    mkdir -p "$made.part"
    "$@" "$made.part"
    mv "$made.part" "$made"
}

# need_cluster_programs NAME PROGRAM PACKAGE...
need_cluster_programs() {
    folder=$cluster_cache/conda/$1 program=$2
    shift 2
    [ -x "$folder/bin/$program" ] || from_conda_forge "$folder" --no-deps "$@" ||
        die "the bed takes $* from conda-forge: install micromamba, or put the programs in $folder/bin"
}

need_qemu() {
    [ "$(uname -sm)" = 'Linux x86_64' ] || die "the virtual machines' bed needs Linux on x86-64"
    need_packages qemu-system-x86_64=qemu-system-x86 qemu-img=qemu-utils mmdebstrap mke2fs=e2fsprogs fakeroot \
        busybox xz=xz-utils python3 ssh=openssh-client \
        /usr/share/keyrings/debian-archive-keyring.gpg=debian-archive-keyring
    [ "$(id -u)" = 0 ] || need_packages newuidmap=uidmap
    image=$PWD/tests/cluster/image
    as_owner=fakeroot
    [ "$(id -u)" != 0 ] || as_owner='env'
}

need_small_guest() {
    need_qemu
    once small-debian "$image/small-debian.sh"
    once small-disk "$as_owner" "$image/small-disk.sh" "$cluster_cache/small-debian"
}

# extras_repository FOLDER: the packages in image/extras.txt, with all that they need and a bare guest lacks.
extras_repository() {
    need_trixie_lists
    mkdir -p "$scratch/extras/pool/partial"
    tar -xOf "$cluster_cache/debian/root.tar" ./var/lib/dpkg/status >"$scratch/extras/status"
    # shellcheck disable=SC2046
    trixie_apt install --download-only --no-install-recommends -o Debug::NoLocking=true \
        -o Dir::State::Status="$scratch/extras/status" -o Dir::Cache::Archives="$scratch/extras/pool" \
        $(grep -v '^#' "$image/extras.txt")
    "$image/repository.sh" "$scratch/extras" "$1"
    cp "$image/extras.txt" "$1"
}

# No saved state depends on this repository, so it is made again whenever its list changes.
need_extras() {
    cmp -s "$image/extras.txt" "$cluster_cache/www/extras/extras.txt" || rm -rf "$cluster_cache/www/extras"
    once www/extras extras_repository
}

need_cluster_bed() {
    need_qemu
    need_packages age zstd gpg gpg-agent ar=binutils dpkg-scanpackages=dpkg-dev
    once debian "$image/debian.sh"
    once disk "$as_owner" "$image/disk.sh" "$cluster_cache/debian"
    once www/debian "$image/repository.sh" "$cluster_cache/debian"
    need_extras
    need_cluster_programs coredns coredns coredns=1.8.4
    for version in ${KUBERNETES:-1.32.3 1.33.4}; do
        need_cluster_programs "kubernetes-$version" kubeadm \
            "kubernetes-server=$version" "kubernetes-node=$version" "kubernetes-client=$version"
        binaries=$cluster_cache/conda/kubernetes-$version/bin
        once "www/core:/stable:/v${version%.*}/deb" "$image/packages.sh" "$binaries" "$version" "$cluster_cache/gnupg"
        once "bundle-$version" "$image/bundle.sh" "$cluster_cache/debian" "$binaries" \
            "$cluster_cache/conda/coredns/bin" "$version"
        ln -sfn "../bundle-$version" "$cluster_cache/www/bundle-$version"
    done
}
