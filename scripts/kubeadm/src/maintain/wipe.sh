# shellcheck shell=sh
# `look ROOT` prints what Kubernetes has left on this node, and `wipe ROOT` removes it. ROOT is / except in tests.
# SOCKET is containerd's, and VIP is the virtual IP if there is one. ETCD_DATA is the folder of kubeadm's
# etcd, or `none`: the data and keys of any other etcd stay.
# TRUSTED_CA is the cluster's CA in the system's trust store, which the command UPDATE_TRUST rebuilds.
set -eu
root=${2:?}
root=${root%/}
PATH=$PATH:"$root"/usr/sbin:"$root"/sbin
has() { command -v "$1" >/dev/null; }
kubelet_data=$(readlink -f "$root"/var/lib/kubelet)
units="$root"/etc/systemd/system
etc="$root"/etc/kubernetes
pki=$etc/pki
# The manifest that names etcd's folder goes before the data does, so a link keeps the name meanwhile.
# It goes last, and so also shows that a wipe was cut off.
reminder="$root"/var/lib/garboard-wiping
[ ! -L "$reminder" ] || ETCD_DATA=$(readlink "$reminder")
# It stands from before the CA's file goes until the trust store has been rebuilt.
untrusting="$root"/var/lib/garboard-untrusting

etcd_paths() {
    if [ "$ETCD_DATA" != none ]; then
        printf '%s\n' "$ETCD_DATA"/member "$ETCD_DATA"/member.before-restore* "$ETCD_DATA"/garboard-restored "$pki"/etcd
        return
    fi
    echo "$root"/var/lib/etcd/garboard-restored
    # An external etcd's CA alone is the copy for the API server. Among other files, it is that etcd's own.
    set -- "$pki"/etcd/*
    [ "$*" != "$pki/etcd/ca.crt" ] || echo "$pki"/etcd
}

# The operator's other files in /etc/kubernetes stay, as do other container tools' networks.
paths() {
    { etcd_paths && printf '%s\n' "$root"/sys/fs/bpf/cilium "$root"/sys/fs/bpf/tc/globals/cilium_* \
        "$kubelet_data"/* "$kubelet_data"/.[!.]* "$root"/var/lib/cni/* "$root"/var/log/pods/* \
        "$root"/var/log/containers/* "$root"/var/lib/garboard-restore \
        "$root"/run/flannel "$root"/run/cni/networks/garboard "$root"/etc/cni/net.d/* "$root"/etc/garboard/bridge.* \
        "$root"/etc/garboard/vxlan.* "$units"/garboard-bridge.service "$units"/garboard-vxlan.service \
        "$TRUSTED_CA" "$etc"/manifests/* "$etc"/manifests/.kube-*.yaml "$pki"/ca.crt "$pki"/ca.key \
        "$pki"/sa.key "$pki"/sa.pub "$pki"/apiserver*.crt "$pki"/apiserver*.key "$pki"/front-proxy-* \
        "$etc"/tmp "$etc"/garboard "$etc"/admin.conf "$etc"/super-admin.conf "$etc"/controller-manager.conf \
        "$etc"/scheduler.conf "$etc"/bootstrap-kubelet.conf "$etc"/kubelet.conf "$reminder"; } | while read -r path; do
        case $path in */lost+found | "$root"/etc/cni/*podman* | "$root"/etc/cni/*nerdctl*) continue ;; esac
        [ ! -e "$path" ] && [ ! -L "$path" ] || printf '%s\n' "$path"
    done
}

# Mount points at or below the paths on stdin, the deepest first. A bind mount counts too.
mounts() {
    # The kernel lists them with no symlink on the way.
    folders=$(while read -r path; do (cd -P "${path%/*}/" && printf '%s\n' "${PWD%/}/${path##*/}") || :; done)
    cut -d ' ' -f 5 "$root"/proc/self/mountinfo | sed 's/\\/\\0/g' | sort -r | while read -r escaped; do
        point=$(printf '%b' "$escaped")
        while read -r folder; do
            case $point/ in "${folder:-none}"/*) printf '%s\n' "$point" ;; esac
        done <<END
$folders
END
    done
}

devices() {
    for device in cni0 garboard-vxlan flannel.1 flannel-v6.1 cilium_host cilium_vxlan vxlan.calico kube-ipvs0; do
        [ ! -e "$root/sys/class/net/$device" ] || echo "$device"
    done
}

# The processes outside Kubernetes' pods that have etcd's data open.
holders() {
    [ "$ETCD_DATA" != none ] && [ -d "$ETCD_DATA"/member ] || return 0
    find "$root"/proc/[0-9]*/fd -lname "$(readlink -f "$ETCD_DATA"/member)/*" 2>/dev/null |
        sed 's|/fd/[0-9]*$||' | sort -u | while read -r process; do
        groups=$(cat "$process"/cgroup 2>/dev/null) || continue
        case $groups in *kubepods*) ;; *) echo "$(cat "$process"/comm) (process ${process##*/})" ;; esac
    done
}

# They outlive a containerd that is stopped.
has_shims() { pgrep -f '^[^ ]*containerd-shim[^ ]* -namespace k8s.io' >/dev/null; }

containers() {
    if [ -S "$SOCKET" ]; then
        ctr --address "$SOCKET" --namespace k8s.io containers list --quiet
    elif has_shims; then
        echo 'those of a containerd that is stopped'
    fi
}

# Input for the -restore of $1 that deletes Kubernetes' chains and the jumps to them, and nothing else.
rules() {
    has "$1-save" || return 0
    "$1-save" 2>/dev/null | awk -v ours='^((KUBE|CNI|FLANNEL|CILIUM|OLD_CILIUM)[-_]|cali-|GARBOARD-(BRIDGE|DETOUR|VXLAN|VXLAN-IN)$)' '
        /^\*/ { table = $0; jumps = emptied = deleted = "" }
        /^:/ && substr($1, 2) ~ ours { emptied = emptied "-F " substr($1, 2) "\n"; deleted = deleted "-X " substr($1, 2) "\n" }
        /^-A/ && $2 !~ ours {
            for (i = NF - 1; i > 2 && $i != "-j" && $i != "-g"; i--) continue
            if (i > 2 && $(i + 1) ~ ours) jumps = jumps "-D" substr($0, 3) "\n"
        }
        /^COMMIT/ && deleted != "" { printf "%s\n%s%s%sCOMMIT\n", table, jumps, emptied, deleted }'
}

if [ "$1" = look ]; then
    paths | sed 's/^/path /'
    devices | sed 's/^/device /'
    holders | sed 's/^/holder /'
    found=$(containers)
    [ -z "$found" ] || echo containers
    [ -z "$(rules iptables)$(rules ip6tables)" ] || echo rules
    exit
fi

refuse_mounts() {
    [ -z "$1" ] || { printf 'these are mounted, and nothing below them is deleted; unmount them:\n%s\n' "$1" >&2 && exit 1; }
}
[ -r "$root"/proc/self/mountinfo ] || { echo "nothing is deleted, since the mounts can't be listed" >&2 && exit 1; }
refuse_mounts "$(paths | grep -vF "$kubelet_data/" | mounts)"
ln -sfn "$ETCD_DATA" "$reminder"
if ! systemctl stop kubelet 2>/dev/null && systemctl is-active --quiet kubelet; then
    echo "nothing is deleted, since the kubelet doesn't stop" >&2 && exit 1
fi
for unit in garboard-bridge.service garboard-vxlan.service; do
    [ ! -e "$units/$unit" ] || systemctl disable --now "$unit"
done
paths | mounts | while read -r point; do umount "$point" || :; done
refuse_mounts "$(paths | mounts)"

# The CRI removes a pod only if the network lets it go, and some ask the API first. So one that does
# nothing takes their place. With no admin.conf, kubeadm waits for no API either.
found=$(containers)
if [ -n "$found" ]; then
    [ -S "$SOCKET" ] || systemctl start containerd
    mkdir -p "$root"/etc/cni/net.d
    echo '{"cniVersion": "0.4.0", "name": "none", "plugins": [{"type": "loopback"}]}' >"$root"/etc/cni/net.d/00-0-none.conflist
    rm -f "$etc"/admin.conf
    sleep 1
    # kubeadm gives each of its calls to containerd a short deadline, which a busy node misses.
    # It empties the folder of certificates, so it is told one that holds none.
    for _ in 1 2 3 4 5; do
        kubeadm reset phase cleanup-node --cri-socket "unix://$SOCKET" --cert-dir "$etc/tmp"
        found=$(containers)
        [ -n "$found" ] || break
    done
    [ -z "$found" ] || { echo "containerd could not remove these containers; read its log, and run this again: $found" >&2 && exit 1; }
fi

for program in iptables ip6tables; do
    undoing=$(rules "$program")
    [ -z "$undoing" ] || printf '%s\n' "$undoing" | "$program-restore" --wait --noflush
done
for family in ip ip6; do ! has nft || nft delete table "$family" kube-proxy 2>/dev/null || :; done
for device in $(devices); do ip link delete "$device"; done
for family in -4 -6; do ip "$family" route flush proto 171 2>/dev/null || :; done
[ -z "$VIP" ] || ip -o address show to "$VIP" | while read -r _ device _ address _; do
    ip address delete "$address" dev "$device"
done

refuse_mounts "$(paths | mounts)"
[ ! -e "$TRUSTED_CA" ] || touch "$untrusting"
paths | while read -r path; do [ "$path" = "$reminder" ] || rm -rf "$path"; done
if [ -e "$untrusting" ]; then
    $UPDATE_TRUST
    rm "$untrusting"
fi
systemctl daemon-reload
rm "$reminder"
