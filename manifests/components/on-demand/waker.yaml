apiVersion: apps/v1
kind: Deployment
metadata:
  name: turndown-waker
  namespace: turndown-waker
  labels:
    app.kubernetes.io/name: turndown
spec:
  replicas: 2
  # An upgrade replaces the controller too. Until it has put a new waker into the slices, an old one must stay.
  minReadySeconds: 30
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: turndown-waker
  template:
    metadata:
      labels:
        app.kubernetes.io/name: turndown-waker
    spec:
      serviceAccountName: turndown-waker
      # While no waker is ready, everything that is idle wakes.
      priorityClassName: system-cluster-critical
      enableServiceLinks: false # its own Service would add TURNDOWN_WAKER_* variables
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - {key: CriticalAddonsOnly, operator: Exists}
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: turndown-waker
      containers:
        - name: waker
          image: turndown:dev
          args: [waker]
          env:
            - name: MEMORY_LIMIT
              valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: "1"}}
          ports:
            - {name: metrics, containerPort: 19780}
            - {name: health, containerPort: 19781}
          # On a crowded node a probe can take seconds. A restart would drop the requests that wait.
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
---
# Nothing calls this Service. The controller takes the wakers' addresses from its ready endpoints.
apiVersion: v1
kind: Service
metadata:
  name: turndown-waker
  namespace: turndown-waker
  labels:
    app.kubernetes.io/name: turndown
spec:
  ipFamilyPolicy: PreferDualStack
  selector:
    app.kubernetes.io/name: turndown-waker
  ports:
    - {name: metrics, port: 19780, targetPort: metrics}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: turndown-waker
  namespace: turndown-waker
  labels:
    app.kubernetes.io/name: turndown
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: turndown-waker
