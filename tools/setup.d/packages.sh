# shellcheck shell=sh disable=SC2154
# The system's own packages. No service is ever started or enabled.

can_be_root() {
    [ "$(id -u)" = 0 ] || { have sudo && { sudo -n true 2>/dev/null || [ -t 0 ]; }; }
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Each argument is a program, or PROGRAM=PACKAGE, or /PATH=PACKAGE.
need_packages() {
    install_missing "$@"
    # To make room, apt may have removed one that came from another release.
    install_missing "$@"
}

is_present() {
    case $1 in
        /*) [ -e "$1" ] ;;
        *) have "$1" ;;
    esac
}

install_missing() {
    missing='' present=''
    for wanted; do
        if is_present "${wanted%=*}"; then present="$present ${wanted#*=}"; else missing="$missing ${wanted#*=}"; fi
    done
    # shellcheck disable=SC2086
    [ -z "$missing" ] || install_packages "$present" $missing
}

# check_removals REPLACEABLE PACKAGE... fails if installing the packages would remove any but those in the first list.
check_removals() {
    replaceable=$1
    shift
    for removed in $(apt-get install --simulate --no-install-recommends "$@" | awk '$1 == "Remv" { print $2 }'); do
        case " $replaceable " in
            *" $removed "*) say "replacing $removed, whose installed version conflicts with these" ;;
            *) die "that would remove $removed. If you can spare it, run this as root, then try again:" \
                "apt-get install --no-install-recommends $*" ;;
        esac
    done
}

# install_packages REPLACEABLE PACKAGE...
install_packages() {
    replaceable=$1
    shift
    have apt-get || die "install your system's equivalents of these Debian packages, then try again: $*"
    can_be_root || die "run this as root, then try again: apt-get install --no-install-recommends $*"
    say "installing with apt: $*"
    update_package_lists
    check_removals "$replaceable" "$@"
    case " $* " in *" openssh-server "*)
        say "sshd won't run as a service, even after an upgrade, until you remove /etc/ssh/sshd_not_to_be_run"
        as_root mkdir -p /etc/ssh
        as_root touch /etc/ssh/sshd_not_to_be_run
        ;;
    esac
    # Packages start and enable their services through these programs.
    mkdir -p "$scratch/no-services"
    for program in invoke-rc.d update-rc.d deb-systemd-invoke deb-systemd-helper; do
        ln -sf /bin/true "$scratch/no-services/$program"
    done
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends \
        -o DPkg::Path="$scratch/no-services:/usr/sbin:/usr/bin:/sbin:/bin" "$@" >/dev/null
    # The shell remembers where it found a program, even one that has now gone.
    hash -r
}

update_package_lists() {
    [ ! -e "$scratch/lists-updated" ] || return 0
    as_root apt-get update -qq || say "some package lists couldn't be updated"
    touch "$scratch/lists-updated"
}

# Takes a self-contained program out of the package of the same name. That needs no root, and installs
# no service.
need_unpacked_package() {
    if [ -x "$cache/tools/bin/$1" ] || have "$1"; then return; fi
    have apt-get || die "put the program of Debian's package $1 on PATH under that name, then try again"
    say "unpacking $1 from its Debian package into $cache/tools/bin"
    unpack_package "$1" "$scratch/$1"
    keep_program "$scratch/$1/usr/bin/$1" "$1"
}

# unpack_package PACKAGE FOLDER
unpack_package() {
    if [ "$(id -u)" = 0 ]; then update_package_lists; fi
    (cd "$scratch" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$1") ||
        die "can't download $1: run apt-get update, then try again"
    dpkg-deb --extract "$scratch/$1"_*.deb "$2"
}
