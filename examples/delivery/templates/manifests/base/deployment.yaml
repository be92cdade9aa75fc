apiVersion: apps/v1
kind: Deployment
metadata:
  name: ${APPLICATION}
spec:
  selector:
    matchLabels: { app: "${APPLICATION}" }
  template:
    metadata:
      labels: { app: "${APPLICATION}" }
    spec:
      containers:
        - name: ${APPLICATION}
          image: ${IMAGE}
