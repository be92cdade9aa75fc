name: one bare node becomes a control plane
use: ../../../../target/wasm32-wasip2/guest/control_plane.wasm
with: { programs: /opt/bin, greeting: ahoy }
nodes:
  cp-1: { address: 127.0.0.1, groups: [control-plane], user: ops }
commands:
  - { starts: openssl ecparam, stdout: "a made-up private key\n" }
  - { starts: openssl, stdout: "a made-up certificate\n" }
  - { run: sh -s status control-plane etcd, when: etcd }
  - { run: sh -s status control-plane kube-apiserver, when: api }
  - { starts: sh -s status, status: 1 }
  - { run: sh control-plane/daemon.sh restart control-plane etcd /opt/bin, sets: etcd }
  - { run: sh control-plane/daemon.sh restart control-plane kube-apiserver /opt/bin, sets: api }
http:
  - { url: "http://127.0.0.1:2379/health", when: etcd }
  - { url: "https://127.0.0.1:6443/livez", when: api }
  - { url: "*", error: unreachable }
kubernetes: { when: api }
expect:
  files:
    cp-1:
      control-plane/etcd.flags: { contains: "--initial-cluster=cp-1=http://127.0.0.1:2380" }
      control-plane/tokens.csv: { contains: ",admin,admin,system:masters", mode: "0600" }
      control-plane/kubeconfig: { contains: "https://127.0.0.1:6443", mode: "0600" }
  objects:
    - { kind: ConfigMap, metadata: { namespace: demo, name: greeting }, data: { text: ahoy } }
