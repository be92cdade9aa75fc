name: nothing is written for a containerd that would ignore it
use: module.wasm
with:
  mirrors: [{ url: https://near.example.com }]
nodes:
  wk-1: {}
commands:
  - run: containerd config dump
    stdout: |
      [plugins."io.containerd.transfer.v1.local"]
        config_path = "/etc/containerd/certs.d"
      [plugins."io.containerd.grpc.v1.cri".registry]
        config_path = ""
expect:
  failure: { stage: verify, saying: config_path }
