# A default StorageClass, whose volumes are folders on a node's system disk. They are lost with that node.
apiVersion: v1
kind: Namespace
metadata:
  name: local-path-storage
  # Its helper pods mount the node's folder, which Talos forbids by default.
  labels: { pod-security.kubernetes.io/enforce: privileged }
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: local-path-provisioner
  namespace: local-path-storage
spec:
  interval: 24h
  url: https://github.com/rancher/local-path-provisioner
  ref: { tag: v0.0.37 }
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: local-path-provisioner
  namespace: local-path-storage
spec:
  interval: 1h
  chart:
    spec:
      chart: deploy/chart/local-path-provisioner
      sourceRef: { kind: GitRepository, name: local-path-provisioner }
  values:
    storageClass: { defaultClass: true, reclaimPolicy: Retain }
    nodePathMap:
      - { node: DEFAULT_PATH_FOR_NON_LISTED_NODES, paths: [/var/local-path-provisioner] }
