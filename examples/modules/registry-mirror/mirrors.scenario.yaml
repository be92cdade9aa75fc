name: each registry gets its mirrors, in order
use: module.wasm
with:
  mirrors:
    - { url: https://near.example.com }
    - { url: https://far.example.com }
    - { registry: quay.io, url: https://far.example.com }
nodes:
  wk-1: {}
commands:
  - run: containerd config dump
    stdout: |
      [plugins.'io.containerd.cri.v1.images'.registry]
        config_path = '/etc/containerd/certs.d:/etc/docker/certs.d'
http:
  - { url: https://near.example.com/v2/ }
  - { url: https://far.example.com/v2/, status: 401 }
expect:
  changes:
    wk-1: [create /etc/containerd/certs.d/docker.io/hosts.toml, create /etc/containerd/certs.d/quay.io/hosts.toml]
  files:
    wk-1:
      /etc/containerd/certs.d/docker.io/hosts.toml: |
        [host."https://near.example.com"]
          capabilities = ["pull", "resolve"]
        [host."https://far.example.com"]
          capabilities = ["pull", "resolve"]
