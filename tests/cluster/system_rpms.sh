#!/bin/sh
# Runs in a guest. Makes a repository of small packages in /srv/rpms, and prints the key that signs all but one.
set -eu
exec 3>&1 >&2
mkdir -p /srv/rpms /etc/dnf/vars
# Debian has no package from which dnf could learn this.
echo 13 >/etc/dnf/vars/releasever
cd /srv/rpms

# pack NAME VERSION FIELD...
pack() {
    name=$1 version=$2
    shift 2
    printf '%s\n' "Name: $name" "Version: $version" 'Release: 1' 'Summary: For a test' 'License: MIT' \
        'BuildArch: noarch' "$@" %description 'For a test' %files >/tmp/package.spec
    rpmbuild --quiet -bb --define '_rpmdir /srv/rpms' /tmp/package.spec </dev/null
}
pack bed-lib 1.0 'Provides: bed-alias'
pack bed-extra 1.0
for version in 1.0 2.0 10.0; do pack bed-app "$version" 'Requires: bed-lib' 'Recommends: bed-extra'; done
gpg --quiet --batch --passphrase '' --quick-generate-key bed@example.com rsa2048 sign never </dev/null
rpmsign --define '_gpg_name bed@example.com' --define '__gpg /usr/bin/gpg' --addsign noarch/*.rpm </dev/null
pack bed-unsigned 1.0
createrepo_c --quiet . </dev/null
gpg --armor --export >&3
