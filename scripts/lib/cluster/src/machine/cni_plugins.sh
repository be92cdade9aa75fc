# shellcheck shell=sh
for path in /opt/cni/bin/*; do
    if [ -e "$path" ]; then echo "plugin ${path##*/}"; elif [ -L "$path" ]; then echo "dead $path"; fi
done
for path in /usr/lib/cni/* /usr/libexec/cni/*; do
    [ ! -f "$path" ] || echo "offered $path"
done
