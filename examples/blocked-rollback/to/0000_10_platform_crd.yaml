apiVersion: v1
kind: Namespace
metadata:
  name: storage-system
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sites.platform.example.com
spec:
  group: platform.example.com
  scope: Cluster
  names: {kind: Site, plural: sites}
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              region: {type: string}
          status:
            type: object
            properties:
              apiURL: {type: string}
              topology:
                type: string
                enum: [HighlyAvailable, SingleReplica]
                default: HighlyAvailable
