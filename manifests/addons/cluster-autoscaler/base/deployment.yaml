apiVersion: apps/v1
kind: Deployment
metadata:
  name: cluster-autoscaler
spec:
  replicas: 1
  template:
    spec:
      serviceAccountName: cluster-autoscaler
      priorityClassName: system-cluster-critical
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - {key: CriticalAddonsOnly, operator: Exists}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        fsGroup: 65534
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: cluster-autoscaler
          image: registry.k8s.io/autoscaling/cluster-autoscaler:v1.34.0 # keep to the cluster's minor version
          command: [./cluster-autoscaler]
          args:
            - --cloud-provider=aws
            - --max-nodes-total=$(MAX_NODES_TOTAL)
            - --expander=$(EXPANDER)
            - --scale-down-delay-after-add=$(SCALE_DOWN_DELAY_AFTER_ADD)
            - --scale-down-delay-after-failure=$(SCALE_DOWN_DELAY_AFTER_FAILURE)
            - --scale-down-unneeded-time=$(SCALE_DOWN_UNNEEDED_TIME)
            - --scale-down-unready-time=$(SCALE_DOWN_UNREADY_TIME)
            - --scale-down-utilization-threshold=$(SCALE_DOWN_UTILIZATION_THRESHOLD)
            # A sleeping group refuses to grow. The default back-off, 30m, could outlast the wake.
            - --max-node-group-backoff-duration=5m
          envFrom:
            - configMapRef: {name: cluster-autoscaler}
          ports:
            - {name: metrics, containerPort: 8085}
          livenessProbe:
            httpGet: {path: /health-check, port: metrics}
          resources:
            requests: {cpu: 100m, memory: 300Mi}
            limits: {memory: 600Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
