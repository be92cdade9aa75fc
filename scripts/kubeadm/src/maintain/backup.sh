# shellcheck shell=sh
# $1 is etcd's image, $2 the folder and $3 the archive's name; $4 and $5 are the image and program that would
# restore it, and $6 is kubeadm's folder. The rest is the command that saves work/snapshot.db.
# backup.json comes on stdin, and FILES has a line for each further file.
umask 077
image=$1 folder=$2 name=$3 restoring_image=$4 restoring_program=$5 etc=$6 work=$2/work
shift 6
rm -rf "$work"
mkdir -p "$work/files"
trap 'rm -rf "$work" "$folder/draft"' EXIT
cat >"$work/backup.json"
cp -RpL "$etc/pki" "$etc/manifests" "$work/"
printf '%s\n' "$FILES" | while read -r path; do
    [ -n "$path" ] || continue
    mkdir -p "$work/files${path%/*}"
    cp -pL "$path" "$work/files$path"
done
in_image "$image" "$work" "$work/pki" "$@"
tar -cf "$folder/draft" -C "$work" backup.json snapshot.db pki manifests files
mv "$folder/draft" "$folder/$name"
has_image "$restoring_image" || { echo lacks-image && exit; }
in_image "$restoring_image" "$work" "$work/pki" "$restoring_program" snapshot restore --help 2>&1 |
    grep -q bump-revision || echo cannot-restore
