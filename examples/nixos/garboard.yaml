# A kubeadm cluster on NixOS. The flake in ./nixos has nixosConfigurations.cp-1, and `worker` for the others.
name: lab

nodes:
  cp-1: { address: 192.0.2.10, groups: [control-plane] }
  wk-1: { address: 192.0.2.11, groups: [worker] }
  wk-2: { address: 192.0.2.12, groups: [worker] }

ssh:
  user: ops # needs sudo with no password

workflows:
  - use: builtin:kubeadm
    with:
      version: 1.37.1 # that of the flake's kubeadm and kubelet
      preflight: { any_os: true }
      packages: existing
      cni: cilium # the default network needs to write units in /etc

  - use: builtin:nixos
    replaces: kubeadm/prepare
    with:
      flake: ./nixos
      collect_garbage: true
    overrides:
      worker: { attribute: worker }
