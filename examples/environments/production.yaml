# One minor behind, with Cilium, state that a team shares, and a module in place of the base's manifest.
name: production
extends: base.yaml
inventory: inventory/production.json # or { command: [terraform, output, -json] }

vars:
  version: 1.36.3
  banner: "PRODUCTION. Managed by Garboard\n"

ssh:
  jump: bastion.example.com
  host_keys: strict

state: { node: cp-1, sudo: true }
disruption: { workers: 1 }

workflows:
  - use: builtin:kubeadm
    with:
      vip: { address: 203.0.113.100 }
      cni: cilium
      kubeconfig: { path: production.kubeconfig }
    overrides:
      storage: { apt: { extra_packages: [open-iscsi] } }

  - id: workloads
    use: site_workloads.wasm
    allow: { kubectl: [site], cluster_kinds: [Namespace] }
    with: { steps: null, owner: platform-team } # null takes the base's setting away
