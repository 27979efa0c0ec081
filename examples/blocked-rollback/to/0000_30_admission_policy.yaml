# New in 1.5.0. It relies on the CRD's default for status.topology, so it cannot
# fail, until the CRD of 1.4.0 comes back.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: cpu-partitioning
spec:
  paramKind: {apiVersion: platform.example.com/v1, kind: Site}
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  validations:
  - expression: has(params.status.topology)
    message: the Site has an empty status.topology
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: cpu-partitioning
spec:
  policyName: cpu-partitioning
  validationActions: [Deny]
  paramRef: {name: main, parameterNotFoundAction: Allow}
  matchResources:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: storage-system}
