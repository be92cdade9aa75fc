apiVersion: v1
kind: Namespace
metadata:
  name: demo
---
apiVersion: v1
kind: ResourceQuota
metadata:
  namespace: demo
  name: small
spec:
  hard:
    pods: "10"
