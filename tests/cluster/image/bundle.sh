#!/bin/sh
# bundle.sh DEBIAN BINARIES COREDNS VERSION FOLDER: an air-gapped bundle, whose images are assembled from plain programs.
set -eu
debian=$1 binaries=$2 coredns=$3 version=$4 out=$5/amd64 work=$5/work
mkdir -p "$out/bin" "$out/images" "$work"
cd "$work"
umask 022

digest() { sha256sum <"$1" | cut -c -64; }

# blob FILE TYPE moves the file into the image, and prints the fields of its descriptor.
blob() {
    sum=$(digest "$1")
    printf '"mediaType":"application/vnd.oci.image.%s","digest":"sha256:%s","size":%s' "$2" "$sum" "$(wc -c <"$1")"
    mv "$1" "image/blobs/sha256/$sum"
}

# image REFERENCE ENTRYPOINT FOLDER... makes each folder a layer. ENTRYPOINT is JSON.
image() {
    reference=$1 entrypoint=$2 layers='' ids=''
    shift 2
    mkdir -p image/blobs/sha256
    for folder; do
        tar -cf layer -C "$folder" --owner=0 --group=0 --mtime=@0 --sort=name .
        descriptor=$(blob layer layer.v1.tar)
        layers="$layers,{$descriptor}"
        ids="$ids,$(echo "$descriptor" | grep -o '"sha256:[0-9a-f]*"')"
    done
    printf '{"architecture":"amd64","os":"linux","config":{"Env":["PATH=%s","GOGC=off","GOMEMLIMIT=400MiB"],"Entrypoint":%s},%s}' \
        /usr/local/bin:/usr/sbin:/usr/bin:/bin "$entrypoint" "\"rootfs\":{\"type\":\"layers\",\"diff_ids\":[${ids#,}]}" >config
    printf '{"schemaVersion":2,"mediaType":"application/vnd.oci.image.manifest.v1+json","config":{%s},"layers":[%s]}' \
        "$(blob config config.v1+json)" "${layers#,}" >manifest
    printf '{"schemaVersion":2,"manifests":[{%s,"annotations":{"io.containerd.image.name":"%s"}}]}' \
        "$(blob manifest manifest.v1+json)" "$reference" >image/index.json
    echo '{"imageLayoutVersion":"1.0.0"}' >image/oci-layout
    name=${reference##*/}
    tar -cf "$out/images/${name%:*}.tar" -C image oci-layout index.json blobs
    rm -r image
}

dpkg-deb --extract "$debian"/parts/busybox-static_*.deb unpacked
install -D unpacked/usr/bin/busybox shell/bin/busybox
for applet in sh sed sleep cat echo hostname httpd wget nslookup ping; do ln -s busybox "shell/bin/$applet"; done

mkdir -p libc/lib64
for library in ld-linux-x86-64.so.2 libc.so.6 libm.so.6 libdl.so.2 libpthread.so.0 libresolv.so.2; do
    echo "./usr/lib/x86_64-linux-gnu/$library"
done | tar -xf "$debian/root.tar" -C libc -T -
ln -s /usr/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2 libc/lib64/

for package in iptables libip4tc2 libip6tc2 libnftnl11 libnfnetlink0 libnetfilter-conntrack3; do
    dpkg-deb --extract "$debian/pool/$package"_*.deb kube-proxy
done
tar -xf "$debian/root.tar" -C kube-proxy --wildcards '*/libxtables.so.*' '*/libmnl.so.*'
for name in iptables iptables-save iptables-restore ip6tables ip6tables-save ip6tables-restore; do
    ln -s xtables-nft-multi "kube-proxy/usr/sbin/$name"
done

for package in etcd-server etcd-client; do dpkg-deb --extract "$debian/parts/$package"_*.deb unpacked; done
install -D -t etcd/usr/local/bin unpacked/usr/bin/etcd*
install -D -t coredns/usr/local/bin "$coredns/coredns"
# This CoreDNS is older than the `disable` lines of kubeadm's Corefile.
start_coredns='sed /disable/d /etc/coredns/Corefile >/dev/shm/Corefile; exec coredns -conf /dev/shm/Corefile'

for reference in $("$binaries/kubeadm" config images list --kubernetes-version "$version"); do
    name=${reference##*/}
    name=${name%:*}
    case $name in
        pause) image "$reference" '["sh","-c","trap exit TERM INT; sleep 2000000000 & wait"]' shell ;;
        coredns) image "$reference" "[\"sh\",\"-c\",\"$start_coredns\"]" shell libc coredns ;;
        etcd) image "$reference" '[]' shell libc etcd ;;
        *)
            install -D -t "$name/usr/local/bin" "$binaries/$name"
            image "$reference" '[]' shell libc "$name"
            ;;
    esac
done
image bed.invalid/busybox:1 '[]' shell

cd "$out"
rm -r "$work"
cp "$binaries/kubeadm" "$binaries/kubelet" "$binaries/kubectl" bin/
sha256sum bin/* images/* >SHA256SUMS

# The same without the control plane's images, each of which takes an emulated worker a minute to import.
mkdir -p ../worker/amd64/bin ../worker/amd64/images
grep -Ev 'etcd|apiserver|controller-manager|scheduler' SHA256SUMS | tee ../worker/amd64/SHA256SUMS |
    while read -r _ file; do ln "$file" "../worker/amd64/$file"; done
