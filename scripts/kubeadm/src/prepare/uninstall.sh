# shellcheck shell=sh
# $1 is the first line of our files, and $2 the ledger. The other arguments are folders that we may have made.
mark=$1 ledger=$2
shift 2
joined
unit kubelet
unit containerd
unit systemd-resolved
added=$(cat "$ledger" 2>/dev/null)
[ -z "$added" ] || echo "$added" | sed 's/^/added /'
# shellcheck disable=SC2046 # one word for each name
packages kubeadm kubelet kubectl containerd containerd.io $(echo "$added" | sed -n 's/^package //p')
grep -rlsxF --exclude=config.toml -e "$mark" /etc/apt /etc/cloud/cloud.cfg.d /etc/containerd /etc/modules-load.d \
    /etc/sysctl.d /etc/systemd/system /etc/systemd/resolved.conf.d | sed 's/^/ours /'
for path in /etc/apt/keyrings/garboard-kubernetes.* /etc/apt/keyrings/garboard-docker.* /var/lib/garboard-images; do
    [ ! -e "$path" ] || echo "ours $path"
done
for path in /opt/cni/bin/*; do
    case $(readlink "$path") in /usr/lib/cni/* | /usr/libexec/cni/*) echo "link $path" ;; esac
done
for path; do
    [ ! -d "$path" ] || echo "folder $path"
done
