# Written by `make generate`. Do not edit.
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/name: turndown
  name: turndown-ui
  namespace: turndown
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: turndown
  name: turndown-ui
rules:
- apiGroups:
  - kubecost.com
  resources:
  - turndownoverrides
  verbs:
  - list
  - watch
  - create
  - delete
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - rolebindings
  verbs:
  - list
  - watch
- apiGroups:
  - kubecost.com
  resources:
  - turndownschedules
  - turndownlocalschedules
  - turndownpolicies
  - turndownsummaries
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - namespaces
  - services
  verbs:
  - list
  - watch
- apiGroups:
  - apps
  resources:
  - deployments
  - statefulsets
  verbs:
  - list
  - watch
- apiGroups:
  - batch
  resources:
  - cronjobs
  verbs:
  - list
  - watch
- apiGroups:
  - argoproj.io
  resources:
  - rollouts
  verbs:
  - list
  - watch
- apiGroups:
  - autoscaling
  resources:
  - horizontalpodautoscalers
  verbs:
  - list
  - watch
- apiGroups:
  - keda.sh
  resources:
  - scaledobjects
  verbs:
  - list
  - watch
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - apiregistration.k8s.io
  resources:
  - apiservices
  verbs:
  - list
  - watch
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - mutatingwebhookconfigurations
  - validatingwebhookconfigurations
  - validatingadmissionpolicies
  verbs:
  - list
  - watch
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - list
  - watch
- apiGroups:
  - networking.k8s.io
  resources:
  - ingresses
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: turndown
  name: turndown-ui
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: turndown-ui
subjects:
- kind: ServiceAccount
  name: turndown-ui
  namespace: turndown
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: turndown
  name: turndown-ui
  namespace: turndown
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get
  - create
  - delete
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: turndown
  name: turndown-ui
  namespace: turndown
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: turndown-ui
subjects:
- kind: ServiceAccount
  name: turndown-ui
  namespace: turndown
---
aggregationRule:
  clusterRoleSelectors:
  - matchLabels:
      turndown.kubecost.com/aggregate-to-ui: "true"
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: turndown
  name: turndown-ui-kinds
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: turndown
  name: turndown-ui-kinds
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: turndown-ui-kinds
subjects:
- kind: ServiceAccount
  name: turndown-ui
  namespace: turndown
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: turndown
  name: turndown-ui-user
rules:
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - list
- apiGroups:
  - kubecost.com
  resources:
  - turndownoverrides
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: turndown
  name: turndown-ui-finance
rules:
- apiGroups:
  - kubecost.com
  resources:
  - turndownsavings
  verbs:
  - list
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/name: turndown
  name: turndown-ui
  namespace: turndown
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: turndown-ui
  template:
    metadata:
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: tmp
      labels:
        app.kubernetes.io/name: turndown-ui
    spec:
      containers:
      - args:
        - ui
        env:
        - name: TURNDOWN_AUTH
          value: oidc
        - name: TURNDOWN_LISTEN
          value: :8787
        - name: TURNDOWN_HEALTH_ADDR
          value: :8081
        - name: TURNDOWN_OIDC_CLIENT_SECRET_FILE
          value: /etc/turndown/ui/clientSecret
        - name: TURNDOWN_REPORT_AUTH_DIR
          value: /etc/turndown/git
        - name: TURNDOWN_SYSTEM_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: MEMORY_LIMIT
          valueFrom:
            resourceFieldRef:
              divisor: "1"
              resource: limits.memory
        envFrom:
        - configMapRef:
            name: turndown-ui
            optional: true
        image: turndown:dev
        livenessProbe:
          httpGet:
            path: /healthz
            port: health
          timeoutSeconds: 5
        name: ui
        ports:
        - containerPort: 8787
          name: http
        - containerPort: 8081
          name: health
        readinessProbe:
          httpGet:
            path: /readyz
            port: http
          timeoutSeconds: 5
        resources:
          limits:
            memory: 2Gi
          requests:
            cpu: 20m
            memory: 96Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        volumeMounts:
        - mountPath: /tmp
          name: tmp
        - mountPath: /etc/turndown/ui
          name: ui
          readOnly: true
        - mountPath: /etc/turndown/git
          name: git
          readOnly: true
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: system-cluster-critical
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: turndown-ui
      tolerations:
      - key: CriticalAddonsOnly
        operator: Exists
      volumes:
      - emptyDir:
          sizeLimit: 1Gi
        name: tmp
      - name: ui
        secret:
          optional: true
          secretName: turndown-ui
      - name: git
        secret:
          optional: true
          secretName: turndown-ui-git
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/name: turndown
  name: turndown-ui
  namespace: turndown
spec:
  ports:
  - name: http
    port: 80
    targetPort: http
  selector:
    app.kubernetes.io/name: turndown-ui
