# shellcheck shell=sh disable=SC2154
# Other SSH servers than the system's, for the tests. They are never installed, and start no service.

need_openssh_10() {
    folder=$cache/tools/openssh-10
    [ ! -x "$folder/bin/sshd" ] || return 0
    from_conda_forge "$folder" 'openssh>=10,<11' ||
        die "install micromamba, or put OpenSSH 10's ssh and sshd in $folder/bin, then try again"
}

need_dropbear() {
    folder=$cache/tools/dropbear
    [ ! -x "$folder/dropbear" ] || return 0
    have apt-get || die "put the programs dropbear and dropbearconvert in $folder, then try again"
    say "unpacking Dropbear from its Debian packages into $folder"
    for package in dropbear-bin libtomcrypt1 libtommath1; do
        unpack_package "$package" "$scratch/dropbear"
    done
    mkdir -p "$folder/lib"
    cp -P "$scratch"/dropbear/usr/lib/*/libtom*.so.* "$folder/lib"
    # The server comes last, since it is the sign that all is there.
    cp "$scratch/dropbear/usr/bin/dropbearconvert" "$scratch/dropbear/usr/sbin/dropbear" "$folder"
}
