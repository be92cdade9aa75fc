name: it names the new owner, and leaves other keys alone
use: ../../../target/wasm32-wasip2/guest/site_workloads.wasm
allow: { kubectl: [site], cluster_kinds: [Namespace] }
with: { owner: platform-team }
kubernetes:
  objects:
    - apiVersion: v1
      kind: ConfigMap
      metadata: { namespace: site, name: site }
      data: { owner: nobody, region: north }
expect:
  changes:
    cluster: [update ConfigMap site/site]
  objects:
    - { kind: ConfigMap, metadata: { namespace: site, name: site }, data: { owner: platform-team, region: north } }
