# Only the privileged level allows hostPID, so the observer has a namespace to itself.
apiVersion: v1
kind: Namespace
metadata:
  name: turndown-observer
  labels:
    app.kubernetes.io/name: turndown
    app.kubernetes.io/component: observer
    pod-security.kubernetes.io/enforce: privileged
---
# GKE admits a pod of a system priority class only where a quota covers that class.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: turndown-critical-pods
  namespace: turndown-observer
  labels: {app.kubernetes.io/name: turndown, app.kubernetes.io/component: observer}
spec:
  hard:
    pods: 1G
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [system-cluster-critical]}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: turndown-observer
  namespace: turndown-observer
  labels: {app.kubernetes.io/name: turndown, app.kubernetes.io/component: observer}
spec:
  updateStrategy:
    rollingUpdate: {maxUnavailable: 25%}
  selector:
    matchLabels:
      app.kubernetes.io/name: turndown-observer
  template:
    metadata:
      labels:
        app.kubernetes.io/name: turndown-observer
    spec:
      serviceAccountName: turndown-observer
      # Anyone may read the sockets of a process that they can see.
      hostPID: true
      # On a node that has no room for it, no pod could be found idle.
      priorityClassName: system-cluster-critical
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - {operator: Exists}
      securityContext:
        runAsNonRoot: true
        # With hostPID it could read the Secrets of any process of its own user, and the image's 65532 is a common one.
        runAsUser: 61978
        runAsGroup: 61978
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: observer
          image: turndown:dev
          args: [observer]
          env:
            - name: TURNDOWN_POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: TURNDOWN_POD_UID
              valueFrom: {fieldRef: {fieldPath: metadata.uid}}
            - name: MEMORY_LIMIT
              valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: "1"}}
          ports:
            - {name: sockets, containerPort: 19782}
          readinessProbe:
            tcpSocket: {port: sockets}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: turndown-observer
  namespace: turndown-observer
  labels: {app.kubernetes.io/name: turndown, app.kubernetes.io/component: observer}
---
# Each observer publishes its key in a Lease, and reads the controller's from a ConfigMap.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: turndown-observer
  namespace: turndown-observer
  labels: {app.kubernetes.io/name: turndown, app.kubernetes.io/component: observer}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [turndown-controller-key]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: turndown-observer
  namespace: turndown-observer
  labels: {app.kubernetes.io/name: turndown, app.kubernetes.io/component: observer}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: turndown-observer
subjects:
  - kind: ServiceAccount
    name: turndown-observer
    namespace: turndown-observer
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: turndown-on-demand
  namespace: turndown-observer
  labels: {app.kubernetes.io/name: turndown, app.kubernetes.io/component: observer}
rules:
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: turndown-on-demand
  namespace: turndown-observer
  labels: {app.kubernetes.io/name: turndown, app.kubernetes.io/component: observer}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: turndown-on-demand
subjects:
  - kind: ServiceAccount
    name: turndown
    namespace: turndown
