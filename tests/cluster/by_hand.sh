#!/bin/sh
# Runs in a bare guest: makes a one-node cluster as a person would, without Garboard.
# VERSION and ADDRESS are set.
set -eu
export DEBIAN_FRONTEND=noninteractive

# get PATH prints a file of the bed's server. A bare system has no curl.
get() {
    bash -c 'exec 3<>/dev/tcp/10.0.2.100/80; printf "GET %s HTTP/1.0\r\n\r\n" "$0" >&3
        while read -r header <&3 && [ ${#header} -gt 1 ]; do :; done; cat <&3' "$1"
}

swapoff -a
sed -i '/ swap /s/^/#/' /etc/fstab
printf 'overlay\nbr_netfilter\n' >/etc/modules-load.d/k8s.conf
modprobe -a overlay br_netfilter
printf 'net.ipv4.ip_forward=1\nnet.bridge.bridge-nf-call-iptables=1\n' >/etc/sysctl.d/k8s.conf
sysctl -q --system

repository=/core:/stable:/v${VERSION%.*}/deb/
get "${repository}Release.key" >/etc/apt/keyrings/kubernetes-apt-keyring.asc
echo "deb [signed-by=/etc/apt/keyrings/kubernetes-apt-keyring.asc] http://10.0.2.100$repository /" \
    >/etc/apt/sources.list.d/kubernetes.list
apt-get update
apt-get install --yes --no-install-recommends containerd containernetworking-plugins conntrack kubelet kubeadm kubectl
apt-mark hold kubelet kubeadm kubectl

mkdir -p /opt/cni/bin /etc/cni/net.d
cp /usr/lib/cni/* /opt/cni/bin/
containerd config default >/tmp/config.toml
sed -e 's/SystemdCgroup = false/SystemdCgroup = true/' -e 's/pause:3\.[0-9]*/pause:3.10/' \
    /tmp/config.toml >/etc/containerd/config.toml
cat >/etc/cni/net.d/10-pods.conflist <<'CNI'
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "cni0", "isDefaultGateway": true,
  "ipam": {"type": "host-local", "subnet": "10.244.0.0/24"}}]}
CNI
systemctl restart containerd
systemctl enable kubelet
for image in pause etcd kube-apiserver kube-controller-manager kube-scheduler kube-proxy coredns busybox; do
    get "/bundle-$VERSION/amd64/images/$image.tar" | ctr -n k8s.io images import -
done

# Emulated, the components answer too slowly for kubeadm's probes, health checks and leader elections.
mkdir -p /root/patches
for component in etcd kube-apiserver kube-controller-manager kube-scheduler; do
    cat >"/root/patches/$component.yaml" <<PATCH
spec:
  containers:
    - name: $component
      startupProbe: { failureThreshold: 120 }
      livenessProbe: { failureThreshold: 60, timeoutSeconds: 60 }
PATCH
done
cat >/root/kubeadm.yaml <<CONFIG
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: { advertiseAddress: $ADDRESS }
nodeRegistration:
  kubeletExtraArgs: [{ name: node-ip, value: $ADDRESS }]
patches: { directory: /root/patches }
timeouts: { controlPlaneComponentHealthCheck: 20m, kubeletHealthCheck: 20m, kubernetesAPICall: 10m }
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v$VERSION
controlPlaneEndpoint: $ADDRESS:6443
encryptionAlgorithm: ECDSA-P256
networking: { podSubnet: 10.244.0.0/16 }
apiServer:
  extraArgs: [{ name: etcd-healthcheck-timeout, value: 30s }, { name: etcd-readycheck-timeout, value: 30s }]
controllerManager:
  extraArgs: [{ name: leader-elect, value: "false" }]
scheduler:
  extraArgs: [{ name: leader-elect, value: "false" }]
CONFIG
kubeadm init --ignore-preflight-errors=NumCPU --config /root/kubeadm.yaml
