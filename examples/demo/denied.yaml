# A module that has been allowed less than it needs.
extends: garboard.yaml
workflows:
  - use: site_workloads.wasm
    allow: { cluster_kinds: [Namespace] }
    with: { owner: night-shift }
