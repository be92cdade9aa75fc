name: the API server stops before etcd, and the data goes last
use: ../../../../target/wasm32-wasip2/guest/control_plane.wasm
with: { programs: /opt/bin }
action: stop
nodes:
  cp-1:
    address: 127.0.0.1
    groups: [control-plane]
    facts: [etcd, api]
    files: { control-plane/etcd/member: data }
commands:
  - { run: sh -s status control-plane etcd, when: etcd }
  - { run: sh -s status control-plane kube-apiserver, when: api }
  - { starts: sh -s status, status: 1 }
  - { run: sh -s stop control-plane etcd, clears: etcd }
  - { run: sh -s stop control-plane kube-apiserver, clears: api }
expect:
  changes:
    cp-1: ["stop kube-apiserver: *", "stop etcd: *", remove control-plane (with all that is in it)]
  files:
    cp-1: { control-plane: { absent: true } }
