{{- if .Values.restoreOnUninstall }}
{{- $settings := include "turndown.settings" . | fromYaml }}
# If anything cannot be woken, this Job fails and the uninstall stops with the saved sizes intact.
apiVersion: batch/v1
kind: Job
metadata:
  name: turndown-restore
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ include "turndown.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  template:
    metadata:
      # Under another name, so that no Service sends the controller's traffic here.
      # With no mesh's sidecar, which would outlive the restore and keep the Job from ending.
      {{- $labels := dict "app.kubernetes.io/name" "turndown-restore" "sidecar.istio.io/inject" "false" }}
      labels: {{ merge $labels .Values.podLabels | toYaml | nindent 8 }}
      annotations: {{ merge (dict "linkerd.io/inject" "disabled") .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      restartPolicy: Never
      {{- include "turndown.pod" . | nindent 6 }}
      containers:
        - name: restore
          args:
            - restore
            - --stop-controller
            - --system-namespace={{ .Release.Namespace }}
            {{- range $flag, $variable := dict "cloud" "TURNDOWN_CLOUD" "cloud-cluster" "TURNDOWN_CLOUD_CLUSTER" "cloud-endpoint" "TURNDOWN_CLOUD_ENDPOINT" }}
            {{- with get $settings $variable }}
            - {{ printf "--%s=%s" $flag . | quote }}
            {{- end }}
            {{- end }}
          {{- include "turndown.container" . | nindent 10 }}
{{- end }}
