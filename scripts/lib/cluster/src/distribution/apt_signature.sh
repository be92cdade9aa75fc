# shellcheck shell=sh
# Prints the first bytes of the signature of the InRelease file at the URL $1, in decimal, or nothing if it can't be
# had. A bare node may have no curl.
folder=$(mktemp -d) || exit
trap 'rm -r "$folder"' EXIT
# apt downloads as that user only into a folder that it may write.
chown _apt "$folder" 2>/dev/null
timeout 20 /usr/lib/apt/apt-helper download-file "$1" "$folder/InRelease" >/dev/null 2>&1 || exit 0
tr -d '\r' <"$folder/InRelease" | sed '1,/^-----BEGIN PGP SIGNATURE/d' | sed -n '/^$/{n;p;q;}' | base64 -d | od -An -tu1 -N 8
