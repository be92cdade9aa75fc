# shellcheck shell=sh
choose_manager "$1"
echo "release ${UBUNTU_CODENAME:-${VERSION_CODENAME-}}"
! has dnf || echo dnf
