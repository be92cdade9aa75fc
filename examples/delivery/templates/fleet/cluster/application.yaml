apiVersion: v1
kind: Namespace
metadata:
  name: ${APPLICATION}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: ${APPLICATION}
  namespace: ${FLUX_NAMESPACE}
spec:
  interval: 1m
  url: ${MANIFESTS_URL}
  ref: { branch: "${MANIFESTS_BRANCH}" }
  secretRef: { name: flux-system } # the token's Secret has this name in any namespace
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: ${APPLICATION}-production
  namespace: ${FLUX_NAMESPACE}
spec:
  interval: 10m
  path: ./apps/production
  prune: true
  sourceRef: { kind: GitRepository, name: "${APPLICATION}" }
