apiVersion: v1
kind: ServiceAccount
metadata:
  name: spark-workflow
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: spark-workflow
rules:
  - apiGroups: [sparkoperator.k8s.io]
    resources: [sparkapplications]
    verbs: [create, delete, get, list, watch]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # For Argo's own executor.
  - apiGroups: [argoproj.io]
    resources: [workflowtaskresults]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: spark-workflow
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: spark-workflow}
subjects:
  - {kind: ServiceAccount, name: spark-workflow}
