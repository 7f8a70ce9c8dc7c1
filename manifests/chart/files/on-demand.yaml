# Written by `make generate`. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  labels:
    app.kubernetes.io/name: turndown
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
  name: turndown-waker
---
apiVersion: v1
kind: ResourceQuota
metadata:
  labels:
    app.kubernetes.io/name: turndown
  name: turndown-critical-pods
  namespace: turndown-waker
spec:
  hard:
    pods: 1G
  scopeSelector:
    matchExpressions:
    - operator: In
      scopeName: PriorityClass
      values:
      - system-cluster-critical
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/name: turndown
  name: turndown-waker
  namespace: turndown-waker
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: turndown
  name: turndown-waker
rules:
- apiGroups:
  - discovery.k8s.io
  resources:
  - endpointslices
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: turndown
  name: turndown-waker
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: turndown-waker
subjects:
- kind: ServiceAccount
  name: turndown-waker
  namespace: turndown-waker
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: turndown
  name: turndown-waker
  namespace: turndown-waker
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - list
  - watch
  - create
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: turndown
  name: turndown-waker
  namespace: turndown-waker
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: turndown-waker
subjects:
- kind: ServiceAccount
  name: turndown-waker
  namespace: turndown-waker
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: turndown
  name: turndown-on-demand
rules:
- apiGroups:
  - discovery.k8s.io
  resources:
  - endpointslices
  verbs:
  - list
  - watch
  - create
  - update
  - delete
- apiGroups:
  - discovery.k8s.io
  resources:
  - endpointslices/restricted
  verbs:
  - create
- apiGroups:
  - networking.k8s.io
  resources:
  - networkpolicies
  verbs:
  - list
  - watch
- apiGroups:
  - policy.networking.k8s.io
  resources:
  - adminnetworkpolicies
  - baselineadminnetworkpolicies
  - clusternetworkpolicies
  verbs:
  - list
  - watch
- apiGroups:
  - cilium.io
  resources:
  - ciliumnetworkpolicies
  - ciliumclusterwidenetworkpolicies
  verbs:
  - list
  - watch
- apiGroups:
  - crd.projectcalico.org
  resources:
  - networkpolicies
  - globalnetworkpolicies
  verbs:
  - list
  - watch
- apiGroups:
  - networking.k8s.io
  resources:
  - ingressclasses
  verbs:
  - list
  - watch
- apiGroups:
  - gateway.networking.k8s.io
  resources:
  - httproutes
  verbs:
  - list
  - watch
- apiGroups:
  - elbv2.k8s.aws
  - eks.amazonaws.com
  resources:
  - targetgroupbindings
  verbs:
  - list
  - watch
- apiGroups:
  - networking.istio.io
  resources:
  - destinationrules
  verbs:
  - list
  - watch
- apiGroups:
  - route.openshift.io
  resources:
  - routes
  verbs:
  - list
  - watch
- apiGroups:
  - k8s.nginx.org
  resources:
  - virtualservers
  verbs:
  - list
  - watch
- apiGroups:
  - traefik.io
  resources:
  - ingressroutes
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: turndown
  name: turndown-on-demand
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: turndown-on-demand
subjects:
- kind: ServiceAccount
  name: turndown
  namespace: turndown
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: turndown
  name: turndown-on-demand
  namespace: turndown-waker
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - list
  - watch
  - create
  - update
  - delete
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: turndown
  name: turndown-on-demand
  namespace: turndown-waker
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: turndown-on-demand
subjects:
- kind: ServiceAccount
  name: turndown
  namespace: turndown
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/name: turndown
  name: turndown-waker
  namespace: turndown-waker
spec:
  minReadySeconds: 30
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: turndown-waker
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: turndown-waker
    spec:
      containers:
      - args:
        - waker
        env:
        - name: MEMORY_LIMIT
          valueFrom:
            resourceFieldRef:
              divisor: "1"
              resource: limits.memory
        image: turndown:dev
        livenessProbe:
          failureThreshold: 6
          httpGet:
            path: /healthz
            port: health
          timeoutSeconds: 5
        name: waker
        ports:
        - containerPort: 19780
          name: metrics
        - containerPort: 19781
          name: health
        readinessProbe:
          httpGet:
            path: /readyz
            port: health
          periodSeconds: 2
          timeoutSeconds: 5
        resources:
          limits:
            memory: 512Mi
          requests:
            cpu: 100m
            memory: 64Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: system-cluster-critical
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: turndown-waker
      tolerations:
      - key: CriticalAddonsOnly
        operator: Exists
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/name: turndown-waker
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/name: turndown
  name: turndown-waker
  namespace: turndown-waker
spec:
  ipFamilyPolicy: PreferDualStack
  ports:
  - name: metrics
    port: 19780
    targetPort: metrics
  selector:
    app.kubernetes.io/name: turndown-waker
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels:
    app.kubernetes.io/name: turndown
  name: turndown-waker
  namespace: turndown-waker
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: turndown-waker
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    app.kubernetes.io/component: observer
    app.kubernetes.io/name: turndown
    pod-security.kubernetes.io/enforce: privileged
  name: turndown-observer
---
apiVersion: v1
kind: ResourceQuota
metadata:
  labels:
    app.kubernetes.io/component: observer
    app.kubernetes.io/name: turndown
  name: turndown-critical-pods
  namespace: turndown-observer
spec:
  hard:
    pods: 1G
  scopeSelector:
    matchExpressions:
    - operator: In
      scopeName: PriorityClass
      values:
      - system-cluster-critical
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  labels:
    app.kubernetes.io/component: observer
    app.kubernetes.io/name: turndown
  name: turndown-observer
  namespace: turndown-observer
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: turndown-observer
  template:
    metadata:
      labels:
        app.kubernetes.io/name: turndown-observer
    spec:
      containers:
      - args:
        - observer
        env:
        - name: TURNDOWN_POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: TURNDOWN_POD_UID
          valueFrom:
            fieldRef:
              fieldPath: metadata.uid
        - name: MEMORY_LIMIT
          valueFrom:
            resourceFieldRef:
              divisor: "1"
              resource: limits.memory
        image: turndown:dev
        name: observer
        ports:
        - containerPort: 19782
          name: sockets
        readinessProbe:
          tcpSocket:
            port: sockets
          timeoutSeconds: 5
        resources:
          limits:
            memory: 256Mi
          requests:
            cpu: 10m
            memory: 32Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
      enableServiceLinks: false
      hostPID: true
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: system-cluster-critical
      securityContext:
        runAsGroup: 61978
        runAsNonRoot: true
        runAsUser: 61978
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: turndown-observer
      tolerations:
      - operator: Exists
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 25%
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/component: observer
    app.kubernetes.io/name: turndown
  name: turndown-observer
  namespace: turndown-observer
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: observer
    app.kubernetes.io/name: turndown
  name: turndown-observer
  namespace: turndown-observer
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get
  - create
  - update
- apiGroups:
  - ""
  resourceNames:
  - turndown-controller-key
  resources:
  - configmaps
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: observer
    app.kubernetes.io/name: turndown
  name: turndown-observer
  namespace: turndown-observer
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
  labels:
    app.kubernetes.io/component: observer
    app.kubernetes.io/name: turndown
  name: turndown-on-demand
  namespace: turndown-observer
rules:
- apiGroups:
  - apps
  resources:
  - daemonsets
  verbs:
  - list
  - watch
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - get
  - create
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: observer
    app.kubernetes.io/name: turndown
  name: turndown-on-demand
  namespace: turndown-observer
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: turndown-on-demand
subjects:
- kind: ServiceAccount
  name: turndown
  namespace: turndown
