# Written by `make generate`. Do not edit.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: turndown
  name: turndown-kubecost
rules:
- apiGroups:
  - authentication.k8s.io
  resources:
  - tokenreviews
  verbs:
  - create
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
- apiGroups:
  - apps
  resources:
  - daemonsets
  - replicasets
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - ""
  resources:
  - limitranges
  verbs:
  - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: turndown
  name: turndown-kubecost
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: turndown-kubecost
subjects:
- kind: ServiceAccount
  name: turndown
  namespace: turndown
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/name: turndown
  name: kubecost-cluster-controller-service
  namespace: turndown
spec:
  ports:
  - name: controller
    port: 9731
    targetPort: http-server
  selector:
    app.kubernetes.io/name: turndown
