apiVersion: apps/v1
kind: Deployment
metadata:
  name: turndown
  namespace: turndown
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: turndown
  template:
    metadata:
      labels:
        app.kubernetes.io/name: turndown
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: tmp # or the emptyDir keeps its node from being removed
    spec:
      serviceAccountName: turndown
      # Nothing wakes while the controller is Pending. A class of our own would
      # rank below the add-ons that crowd onto the last node at night.
      priorityClassName: system-cluster-critical
      enableServiceLinks: false # a Service named turndown-x would add TURNDOWN_X_* variables, which are flags
      nodeSelector:
        kubernetes.io/os: linux
      # By default it would stay on a lost node for five minutes, in which nothing wakes.
      tolerations:
        - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
        - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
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
              app.kubernetes.io/name: turndown
      containers:
        - name: turndown
          image: turndown:dev
          args: [run]
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: TURNDOWN_SYSTEM_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: TURNDOWN_GIT_AUTH_DIR
              value: /etc/turndown/git
            - name: MEMORY_LIMIT
              # Without a divisor the server writes 0, and Argo CD never sees the Deployment in sync.
              valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: "1"}}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: health, containerPort: 8081}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            # A crowded node is slow to answer, and a restart would only make it slower.
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            timeoutSeconds: 10
          resources:
            requests: {cpu: 20m, memory: 96Mi}
            # Room for 100,000 workloads and 150,000 pods. A small cluster takes a twentieth of it.
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: git, mountPath: /etc/turndown/git, readOnly: true}
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 1Gi}
        # Secrets are optional: a missing one must not keep the controller from waking things.
        - name: git
          secret: {secretName: turndown-git, optional: true}
