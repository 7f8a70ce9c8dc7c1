apiVersion: apps/v1
kind: Deployment
metadata:
  name: turndown-ui
  namespace: turndown
  labels:
    app.kubernetes.io/name: turndown
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: turndown-ui
  template:
    metadata:
      labels:
        app.kubernetes.io/name: turndown-ui
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: tmp # or the emptyDir keeps its node from being removed
    spec:
      serviceAccountName: turndown-ui
      # People wake things here at night, when the add-ons crowd onto the last node.
      priorityClassName: system-cluster-critical
      enableServiceLinks: false # its own Service would add TURNDOWN_UI_* variables
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - {key: CriticalAddonsOnly, operator: Exists}
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: ui
          image: turndown:dev
          args: [ui]
          envFrom:
            - configMapRef: {name: turndown-ui, optional: true}
          env:
            - {name: TURNDOWN_AUTH, value: oidc}
            - {name: TURNDOWN_LISTEN, value: ":8787"}
            - {name: TURNDOWN_HEALTH_ADDR, value: ":8081"}
            - {name: TURNDOWN_OIDC_CLIENT_SECRET_FILE, value: /etc/turndown/ui/clientSecret}
            - {name: TURNDOWN_REPORT_AUTH_DIR, value: /etc/turndown/git}
            - name: TURNDOWN_SYSTEM_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: MEMORY_LIMIT
              valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: "1"}}
          ports:
            - {name: http, containerPort: 8787}
            - {name: health, containerPort: 8081}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
          # GKE's load balancer takes its check from this probe only if it is on the port that serves.
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 20m, memory: 96Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: ui, mountPath: /etc/turndown/ui, readOnly: true}
            - {name: git, mountPath: /etc/turndown/git, readOnly: true}
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 1Gi}
        - name: ui
          secret: {secretName: turndown-ui, optional: true}
        # Not the controller's credentials: those can push, which is worth all of its rights.
        - name: git
          secret: {secretName: turndown-ui-git, optional: true}
---
apiVersion: v1
kind: Service
metadata:
  name: turndown-ui
  namespace: turndown
  labels:
    app.kubernetes.io/name: turndown
spec:
  selector:
    app.kubernetes.io/name: turndown-ui
  ports:
    - {name: http, port: 80, targetPort: http}
