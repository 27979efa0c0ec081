apiVersion: apps/v1
kind: Deployment
metadata:
  name: storage-operator
  namespace: storage-system
  labels:
    app.kubernetes.io/version: 1.4.0
spec:
  selector:
    matchLabels: {app: storage-operator}
  template:
    metadata:
      labels: {app: storage-operator}
    spec:
      containers:
      - name: operator
        image: example.com/storage-operator:1.4.0
