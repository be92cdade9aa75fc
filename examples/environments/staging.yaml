# Tries the site's own network module in place of the bundled one.
name: staging
extends: base.yaml
inventory: inventory/staging.ini

workflows:
  - use: builtin:kubeadm
    with: { kubeconfig: { path: staging.kubeconfig } }

  - use: site_cni.wasm
    replaces: kubeadm/cni
    allow: { sudo: [all], cluster_kinds: [Node] }
