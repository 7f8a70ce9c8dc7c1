apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: turndown-kubecost
  labels:
    app.kubernetes.io/name: turndown
rules:
  # To check the routes' bearer tokens.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # To size requests, and to undo the old controller's changes to DaemonSets.
  - apiGroups: [apps]
    resources: [daemonsets, replicasets]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [limitranges]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: turndown-kubecost
  labels:
    app.kubernetes.io/name: turndown
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: turndown-kubecost
subjects:
  - kind: ServiceAccount
    name: turndown
    namespace: turndown
