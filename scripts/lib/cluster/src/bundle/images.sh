# shellcheck shell=sh
# $1 is containerd's socket, and $2 the folder of uploads and lists.
echo "machine $(uname -m)"
if [ -S "$1" ]; then
    names=$(ctr --address "$1" --namespace k8s.io images list --quiet) || exit
    echo "$names" | sed 's/^/image /'
fi
for path in "$2"/*.names; do
    [ ! -f "$path" ] || echo "archive ${path##*/} $(cat "$path")"
done
for path in "$2"/*.tar; do
    [ ! -f "$path" ] || echo "upload $path"
done
