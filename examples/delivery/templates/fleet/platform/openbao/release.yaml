apiVersion: v1
kind: Namespace
metadata:
  name: openbao
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata:
  name: openbao
  namespace: openbao
spec:
  interval: 24h
  url: https://openbao.github.io/openbao-helm
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: openbao
  namespace: openbao
spec:
  interval: 1h
  chart:
    spec:
      chart: openbao
      version: 0.29.2
      sourceRef: { kind: HelmRepository, name: openbao }
  # A sealed server is not Ready.
  install: { disableWait: true }
  upgrade: { disableWait: true }
  values:
    server:
      dataStorage: { storageClass: local-path }
      standalone:
        # The chart's own choice is the storage "file", which OpenBao 2.7 no longer has.
        config: |
          listener "tcp" {
            address = "[::]:8200"
            cluster_address = "[::]:8201"
            tls_disable = true
          }
          storage "raft" {
            path = "/openbao/data"
          }
