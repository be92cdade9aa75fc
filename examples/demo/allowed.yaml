# denied.yaml, with the line that its denial prints.
extends: denied.yaml
workflows:
  - use: site_workloads.wasm
    allow: { kubectl: [site], cluster_kinds: [Namespace] }
