# shellcheck shell=sh
# $1 is the first line of our files, and $2 the ledger. The other arguments are folders that we may have made.
# UNIT runs the kubelet, and PROGRAMS lists the workflow's packages.
mark=$1 ledger=$2
shift 2
joined
unit "$UNIT"
unit containerd
unit systemd-resolved
added=$(cat "$ledger" 2>/dev/null)
[ -z "$added" ] || echo "$added" | sed 's/^/added /'
# shellcheck disable=SC2046,SC2086 # one word for each name
packages $PROGRAMS $(echo "$added" | sed -n 's/^package //p')
runtime_packages
our_package_files "$mark" | sed 's/^/ours /'
grep -rlsxF --exclude=config.toml -e "$mark" /etc/cloud/cloud.cfg.d /etc/containerd /etc/modules-load.d \
    /etc/sysctl.d /etc/systemd/system /etc/systemd/resolved.conf.d | sed 's/^/ours /'
[ ! -e /var/lib/garboard-images ] || echo ours /var/lib/garboard-images
for path in /opt/cni/bin/*; do
    case $(readlink "$path") in /usr/lib/cni/* | /usr/libexec/cni/*) echo "link $path" ;; esac
done
for path; do
    [ ! -d "$path" ] || echo "folder $path"
done
