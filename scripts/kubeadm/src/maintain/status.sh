# shellcheck shell=sh
# Prints each certificate in base64: a file's as DER, and a kubeconfig's as PEM. No key is printed.
for path in /etc/kubernetes/pki/*.crt /etc/kubernetes/pki/etcd/*.crt /var/lib/kubelet/pki/kubelet-client-current.pem; do
    [ ! -f "$path" ] ||
        echo "file $path $(sed -n '/^-----BEGIN CERTIFICATE/,$ { /^-----END/q; /^-----/!p; }' "$path" | tr -d '\r\n')"
done
for path in /etc/kubernetes/*.conf; do
    [ ! -f "$path" ] || sed -n "s|^ *client-certificate-data: *|kubeconfig $path |p" "$path"
done
