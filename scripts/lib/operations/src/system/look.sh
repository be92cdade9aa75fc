# shellcheck shell=sh
# Stands before each script that looks at the system.
[ "$(id -u)" != 0 ] || echo root
has() { command -v "$1" >/dev/null; }
# entry KEY DATABASE NAME: prints KEY and the entry, if there is one. A look-up that fails ends the script.
entry() {
    if has getent; then
        found=$(getent "$2" "$3")
    else
        found=$(awk -F: -v name="$3" '$1 == name { print; exit }' "/etc/$2")
    fi
    case $? in
        0 | 2) [ -z "$found" ] || printf '%s %s\n' "$1" "$found" ;;
        *) echo "the look-up of $3 in $2 failed" >&2 && exit 1 ;;
    esac
}
# choose_manager NAME: sets `manager` to that, or else to the distribution's own, and prints it.
choose_manager() {
    # shellcheck disable=SC1091
    [ ! -r /etc/os-release ] || . /etc/os-release
    case " ${ID-} ${ID_LIKE-} " in
        *' debian '* | *' ubuntu '*) manager=${1:-apt} ;;
        *' fedora '* | *' rhel '* | *' centos '*) manager=${1:-dnf} ;;
        *) manager=$1 ;;
    esac
    echo "manager $manager"
}
