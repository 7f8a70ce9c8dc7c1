apiVersion: v1
kind: ServiceAccount
metadata:
  name: turndown
  namespace: turndown
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: turndown
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: turndown
subjects:
  - kind: ServiceAccount
    name: turndown
    namespace: turndown
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: turndown
  namespace: turndown
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: turndown
subjects:
  - kind: ServiceAccount
    name: turndown
    namespace: turndown
