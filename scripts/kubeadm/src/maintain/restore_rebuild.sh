# shellcheck shell=sh
# $1 is etcd's image, $2 the unpacked backup, $3 etcd's folder, and the rest the command. The new
# data lies in etcd's folder, which may be a disk of its own. Watchers hold revisions that the
# snapshot lacks, so its own is raised far past them. REGISTRIES is containerd's folder of them.
umask 077
image=$1 backup=$2 data=$3
shift 3
has_image "$image" || runtime images pull --hosts-dir "$REGISTRIES" "$image" >/dev/null
mkdir -p "$data"
rm -rf "$data/garboard-restored"
tar -xf "$backup/backup.tar" -C "$backup"
in_image "$image" "$backup" "$data" "$@" "$backup/snapshot.db" --data-dir "$data/garboard-restored" \
    --bump-revision 1000000000 --mark-compacted
