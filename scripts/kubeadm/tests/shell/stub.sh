#!/bin/sh
# Stands for every program that changes something. It logs each change, and makes it only below ROOT.
# From change number CUT on it does nothing, as if the script had been killed. The change that matches FAIL fails.
set -eu
name=${0##*/} state=${ROOT:?}/stubs tools=${SCRATCH:?}/tools

case "$name $*" in
    'ctr '*' containers list --quiet') exec cat "$state/containers" ;;
    'ctr '*' containers list --quiet '*) printf '%s\n' "$@" | sed -n 's/.*==//p' && exit ;;
    'ctr '*' images list --quiet '*) exec cat "$state/images" ;;
    'ctr '*' tasks list') exec cat "$state/tasks" ;;
    'end-process -0 '*) exec grep -q " $2 " "$state/tasks" ;;
    'ip6tables-save '* | 'sleep '*) exit ;;
    'ctr '*' snapshot restore --help') echo --bump-revision && exit ;;
    'iptables-save '*) exec cat "$state/rules" ;;
    'ip -o address show to '*) exec cat "$state/vip" ;;
    'systemctl is-active '*) exec grep -q . "$state/kubelet" ;;
    'pgrep '*) exit 1 ;;
esac

for path in "$PWD" "$@"; do
    case $path in
        *..* | -*=/*) ;;
        "$ROOT" | "$ROOT"/* | [!/]*) continue ;;
    esac
    echo "$name $*" >>"$SCRATCH/escapes"
    exit 99
done

read -r count <"$SCRATCH/count"
[ "$count" -lt "$CUT" ] || exit 137
echo $((count + 1)) >"$SCRATCH/count"
echo "$name $*" >>"$SCRATCH/log"
# shellcheck disable=SC2254 # it is a pattern
case "$name $*" in $FAIL) exit 1 ;; esac

case "$name $*" in
    'systemctl stop kubelet') : >"$state/kubelet" ;;
    'kubeadm reset '*)
        # Like kubeadm, it only warns of containers that stay, and empties its folders all the same.
        [ -e "$state/stuck" ] || : >"$state/containers"
        etc=$ROOT/etc/kubernetes
        while [ $# -gt 1 ]; do shift; done
        "$tools/rm" -rf "$ROOT"/var/lib/kubelet/* "$etc"/manifests/* "$1"/* "$etc"/*.conf
        ;;
    'end-process '*) others=$(sed "/ $1 /d" "$state/tasks") && echo "$others" >"$state/tasks" ;;
    'iptables-restore '*) cat >"$state/undone" && : >"$state/rules" ;;
    'ip link delete '*) "$tools/rm" "$ROOT/sys/class/net/$3" ;;
    'ip address delete '*) : >"$state/vip" ;;
    'update-trust '*) [ -e "$TRUSTED_CA" ] || : >"$state/trusted" ;;
    'umount '*)
        others=$(grep -vF " $(echo "$1" | sed 's/ /\\040/g') rw" "$ROOT/proc/self/mountinfo")
        printf '%s\n' "$others" >"$ROOT/proc/self/mountinfo"
        "$tools/mv" "$1" "$ROOT/disks/"
        "$tools/mkdir" "$1"
        ;;
    'ctr '*' snapshot save '*)
        while [ $# -gt 1 ]; do shift; done
        cat "$ROOT/var/lib/etcd/member/db" >"$1"
        ;;
    'ctr '*' snapshot restore '*)
        while [ "$2" != --data-dir ]; do shift; done
        # Like etcdutl, it refuses a folder that exists.
        "$tools/mkdir" "$3" "$3/member"
        cat "$1" >"$3/member/db"
        ;;
    *) [ ! -e "$tools/$name" ] || exec "$tools/$name" "$@" ;;
esac
