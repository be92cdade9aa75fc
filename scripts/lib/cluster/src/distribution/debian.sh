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
# Debian 13's apt verifies by sqv, under the first of these policies that exists.
signature_policy() {
    [ -x /usr/lib/apt/methods/sqv ] && has sqv || return 0
    [ -z "$(apt-config shell verifier APT::Key::GPGVCommand)" ] || return 0
    for policy in /etc/crypto-policies/back-ends/apt-sequoia.config \
        /var/lib/crypto-config/profiles/current/apt-sequoia.config /etc/crypto-policies/back-ends/sequoia.config \
        /var/lib/crypto-config/profiles/current/sequoia.config /usr/share/apt/default-sequoia.config; do
        [ ! -e "$policy" ] || break
    done
    last=$(sed -n 's/^ *signature\.v3 *= *"\{0,1\}\([a-z0-9-]*\).*/\1/p' "$policy" 2>/dev/null | tr -d -)
    [ "$last" = always ] || [ "$last" -gt "$(date +%Y%m%d)" ] 2>/dev/null || echo refuses-old-signatures
}
