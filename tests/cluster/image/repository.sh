#!/bin/sh
# repository.sh DEBIAN FOLDER: a flat apt repository of the packages in DEBIAN/pool.
set -eu
debian=$1 out=$2
mkdir -p "$out"
cd "$out"

# Decompressing here, once, is much quicker than in each emulated guest.
for package in "$debian"/pool/*.deb; do
    name=$(basename "$package" | tr -d %)
    ar x "$package" debian-binary
    dpkg-deb --ctrl-tarfile "$package" >control.tar
    dpkg-deb --fsys-tarfile "$package" >data.tar
    ar rc "$name" debian-binary control.tar data.tar
done
rm debian-binary control.tar data.tar
dpkg-scanpackages --hash sha256 . >Packages
printf 'Date: %s\nSHA256:\n %s %s Packages\n' "$(date -Ru)" "$(sha256sum <Packages | cut -c -64)" "$(wc -c <Packages)" >Release
