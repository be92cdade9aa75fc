# The same control plane, with another module in the place of its last stage.
name: site
extends: garboard.yaml
workflows:
  - use: site_workloads.wasm
    replaces: control-plane/workloads
    allow: { kubectl: [site], cluster_kinds: [Namespace] }
    with: { owner: platform-team }
