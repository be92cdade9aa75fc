apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: platform
  namespace: ${FLUX_NAMESPACE}
spec:
  interval: 10m
  path: ./platform
  prune: true
  sourceRef: { kind: GitRepository, name: "${FLUX_NAMESPACE}" }
