# shellcheck shell=sh
# FOLDER RECEIPT OWNER: prints `intact` if all is as it was unpacked. It follows receipt.sh.

[ -f "$1/$2" ] || exit 0
cd -P "$1" && recorded=$(head -n 1 "./$2") || exit
[ "$(names_in "./$2" | fingerprint "$3")" != "$recorded" ] || echo intact
