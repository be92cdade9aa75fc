apiVersion: v1
kind: ResourceQuota
metadata: { namespace: team, name: small }
spec: { hard: { pods: "10" } }
---
apiVersion: v1
kind: Namespace
metadata: { name: team }
