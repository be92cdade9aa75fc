# A Kubernetes control plane on three nodes, built by a module that Garboard has never seen.
name: demo
extends: machine.yaml # gives the vars `programs` and `ports`
nodes:
  cp-1: { cluster_address: 127.0.0.11, groups: [control-plane] }
  etcd-1: { cluster_address: 127.0.0.12 }
  etcd-2: { cluster_address: 127.0.0.13 }
ssh: { config: ssh_config }
workflows:
  - use: control_plane.wasm
    allow: requested
    with: { programs: { var: programs }, ports: { var: ports } }
