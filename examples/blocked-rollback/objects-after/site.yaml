# The Site of a one-node cluster, as it is once 1.5.0 has filled in its topology.
apiVersion: platform.example.com/v1
kind: Site
metadata:
  name: main
spec:
  region: edge-7
status:
  apiURL: https://api.edge-7.example.com
  topology: SingleReplica
