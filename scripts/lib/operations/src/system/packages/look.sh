# shellcheck shell=sh disable=SC2154
# $1 is the package manager, or empty. The other arguments are packages' names.
choose_manager "$1"
shift
case $manager in
    apt)
        has apt-get || exit 0
        # shellcheck disable=SC2016
        state='${db:Status-Status} ${db:Status-Want} ${Version}\n'
        found=$(dpkg-query -W -f "package \${Package}:\${Architecture} $state" "$@" 2>/dev/null)
        # Status 1 only says that some package is unknown.
        [ $? -le 1 ] || { echo "dpkg-query can't read its database" >&2 && exit 1; }
        # As for apt, a bare name means the machine's own architecture.
        printf '%s\n' "$found" | sed -n -E "p;s/^(package [^ :]+):($(dpkg --print-architecture)|all|) /\1 /p"
        ;;
    dnf)
        has dnf || exit 0
        state='installed install %{EPOCHNUM}:%{VERSION}-%{RELEASE}\n'
        found=$(rpm -q --queryformat "package %{NAME} ${state}package %{NAME}.%{ARCH} $state" "$@" 2>&1)
        # rpm's status is the same for a missing package and for a broken database.
        case $found in *'error: '*) printf '%s\n' "$found" >&2 && exit 1 ;; esac
        printf '%s\n' "$found"
        for name; do
            case $found in
                *"package $name is not installed"*) ! rpm -q --quiet --whatprovides "$name" || echo "provided $name" ;;
            esac
        done
        ;;
esac
echo usable
