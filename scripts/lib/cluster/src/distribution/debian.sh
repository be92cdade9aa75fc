# shellcheck shell=sh
packages() {
    has dpkg-query || { echo 'this is neither Debian nor Ubuntu; replace the group "prepare"' >&2; exit 1; }
    [ $# = 0 ] || dpkg-query -W -f 'package ${Package} ${db:Status-Status} ${db:Status-Want} ${Version}\n' "$@" 2>/dev/null
    # Status 1 only says that some package is unknown.
    [ $? -le 1 ] || exit 1
}
runtime_packages() { ! has dpkg-query || packages containerd containerd.io runc docker.io; }
our_package_files() {
    grep -rlsxF -e "$1" /etc/apt
    ls -d /etc/apt/keyrings/garboard-kubernetes.* /etc/apt/keyrings/garboard-docker.* 2>/dev/null
}
