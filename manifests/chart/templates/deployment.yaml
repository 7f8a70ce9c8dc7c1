apiVersion: apps/v1
kind: Deployment
metadata:
  name: turndown
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ include "turndown.labels" . | nindent 4 }}
spec:
  replicas: {{ kindIs "invalid" .Values.replicas | ternary (ternary 2 1 .Values.onDemand.enabled) .Values.replicas }}
  selector:
    matchLabels:
      app.kubernetes.io/name: turndown
  template:
    metadata:
      labels: {{ merge (dict "app.kubernetes.io/name" "turndown") .Values.podLabels | toYaml | nindent 8 }}
      {{- $evictable := dict "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes" "tmp" }}
      annotations: {{ mergeOverwrite $evictable .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- include "turndown.pod" . | nindent 6 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: turndown
      containers:
        - name: turndown
          args: [run]
          {{- include "turndown.container" . | nindent 10 }}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: health, containerPort: 8081}
            {{- if .Values.webhooks.enabled }}
            - {name: webhook, containerPort: 9292}
            {{- end }}
            {{- if .Values.kubecost.enabled }}
            - {name: http-server, containerPort: 9731}
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            timeoutSeconds: 10
