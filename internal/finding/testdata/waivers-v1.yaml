version: 1
waivers:
- rule: pod-refused
  object: {kind: Deployment, namespace: shop, name: web}
  direction: rollback
  reason: we never roll back past 1.5
- rule: left-behind
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    name: 1.10
  reason: >
    removed by hand
