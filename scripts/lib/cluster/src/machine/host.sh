# shellcheck shell=sh
# The arguments are the volume folders.
joined
echo "hostname $(uname -n)"
[ ! -d /etc/cloud/cloud.cfg.d ] || echo cloud-init
unit systemd-resolved
for folder; do
    [ ! -d "$folder" ] || echo "folder $folder"
done
