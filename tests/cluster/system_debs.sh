#!/bin/sh
# system_debs.sh FOLDER GNUPGHOME: a signed apt repository of small packages, one of which brings a unit and a group.
set -eu
umask 022
mkdir -p "$1/dists/trixie/main/binary-amd64"
cd "$1"

# pack NAME VERSION FIELD...: of whatever the folder `package` holds.
pack() {
    name=$1 version=$2
    shift 2
    mkdir -p package/DEBIAN
    printf '%s\n' "Package: $name" "Version: $version" 'Architecture: all' 'Maintainer: Garboard test bed' \
        'Description: For a test' "$@" >package/DEBIAN/control
    dpkg-deb --root-owner-group -Znone --build package "${name}_${version}_all.deb"
    rm -r package
}
pack bed-lib 1.0
pack bed-extra 1.0
for version in 1.0 2.0; do
    mkdir -p package/DEBIAN package/etc package/usr/lib/systemd/system
    echo setting >package/etc/bed-app.conf
    echo /etc/bed-app.conf >package/DEBIAN/conffiles
    printf '%s\n' '#!/bin/sh' 'groupadd --force --system bed-app' >package/DEBIAN/postinst
    chmod +x package/DEBIAN/postinst
    printf '%s\n' '[Service]' 'ExecStart=/bin/sleep infinity' '[Install]' WantedBy=multi-user.target \
        >package/usr/lib/systemd/system/bed-app.service
    pack bed-app "$version" 'Depends: bed-lib' 'Recommends: bed-extra'
done

list=main/binary-amd64/Packages
dpkg-scanpackages --multiversion --hash sha256 . | sed 's|^Filename: \./|Filename: |' >"dists/trixie/$list"
export GNUPGHOME="$2"
trap 'gpgconf --kill gpg-agent' EXIT
gpg --armor --export >key.asc
cd dists/trixie
printf 'Codename: trixie\nComponents: main\nArchitectures: amd64\nDate: %s\nSHA256:\n %s %s %s\n' \
    "$(date -Ru -d '1 hour ago')" "$(sha256sum <$list | cut -c -64)" "$(wc -c <$list)" $list >Release
gpg --batch --yes --clearsign --output InRelease Release
