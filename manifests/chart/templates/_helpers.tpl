{{- define "turndown.labels" -}}
app.kubernetes.io/name: turndown
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 | quote }}
{{- end }}

{{/* The controller's plain variables, as a map. */}}
{{- define "turndown.settings" -}}
{{- $env := dict }}
{{- range $name, $value := dict
  "TURNDOWN_CLUSTER_NAME" .Values.clusterName
  "TURNDOWN_GIT_URL" .Values.git.url
  "TURNDOWN_GIT_BRANCH" .Values.git.branch
  "TURNDOWN_GIT_PATH" .Values.git.path
  "TURNDOWN_GIT_INTERVAL" .Values.git.interval
  "TURNDOWN_ALLOW_EMPTY" (ternary "true" "" .Values.git.allowEmpty)
  "TURNDOWN_GIT_AUTH_DIR" "/etc/turndown/git"
  "TURNDOWN_GIT_VERIFY_DIR" (ternary "/etc/turndown/signers" "" .Values.signedCommits.enabled)
  "TURNDOWN_REPORT_URL" .Values.report.url
  "TURNDOWN_REPORT_BRANCH" .Values.report.branch
  "TURNDOWN_REPORT_AUTH_DIR" (ternary "/etc/turndown/report" "" .Values.reportCredentials.enabled)
  "TURNDOWN_WEBHOOK_ADDR" (ternary ":9292" "" .Values.webhooks.enabled)
  "TURNDOWN_APPLY_KINDS" (ternary (include "turndown.workloadKinds" .) "" .Values.applyWorkloads.enabled)
  "TURNDOWN_CLOUD" .Values.nodePools.cloud
  "TURNDOWN_CLOUD_CLUSTER" .Values.nodePools.cluster
  "TURNDOWN_UI_URL" (ternary .Values.ui.publicURL "" .Values.ui.enabled)
  "TURNDOWN_HTTP_ADDR" (ternary ":9731" "" .Values.kubecost.enabled)
  "GOOGLE_APPLICATION_CREDENTIALS" (ternary "/var/keys/service-key.json" "" .Values.kubecost.enabled)
}}
  {{- if $value }}{{ $_ := set $env $name $value }}{{ end }}
{{- end }}
{{- if not .Values.report.enabled }}{{ $_ := set $env "TURNDOWN_REPORT_BRANCH" "" }}{{ end }}
{{- range $name, $value := .Values.env }}
  {{- $_ := set $env $name (kindIs "string" $value | ternary $value (toJson $value)) }}
{{- end }}
{{- range list "TURNDOWN_GIT_URL" "TURNDOWN_REPORT_URL" }}
  {{- if regexMatch "^(?i)https?://[^/]*@" (get $env .) }}
    {{- fail "a Git URL holds credentials, which anyone who can read the Deployment would see: put them in the Secret that git.secretName names" }}
  {{- end }}
{{- end }}
{{- if and .Values.nodePools.cloud (not .Values.nodePools.enabled) }}{{ fail "nodePools.cloud needs nodePools.enabled=true" }}{{ end }}
{{- if and .Values.webhooks.enabled (not (get $env "TURNDOWN_GIT_URL")) }}{{ fail "webhooks.enabled needs git.url" }}{{ end }}
{{- toYaml $env }}
{{- end }}

{{- define "turndown.workloadKinds" -}}
default,ConfigMap,LimitRange,ResourceQuota,Service,DaemonSet,Deployment,StatefulSet,CronJob,HorizontalPodAutoscaler,PodDisruptionBudget,Ingress,NetworkPolicy
{{- end }}

{{/* The Secrets to mount, as a map from each volume's name. */}}
{{- define "turndown.secrets" -}}
git: {secret: {{ .Values.git.secretName | quote }}, path: /etc/turndown/git}
{{- if .Values.signedCommits.enabled }}
signers: {secret: {{ .Values.signedCommits.secretName | quote }}, path: /etc/turndown/signers}
{{- end }}
{{- if .Values.reportCredentials.enabled }}
report: {secret: {{ .Values.reportCredentials.secretName | quote }}, path: /etc/turndown/report}
{{- end }}
{{- if .Values.kubecost.enabled }}
cluster-controller-keys: {secret: cluster-controller-service-key, path: /var/keys}
{{- end }}
{{- end }}

{{/* What the controller's pod and the uninstall hook's share. */}}
{{- define "turndown.pod" -}}
serviceAccountName: turndown
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
{{- range $field := list "priorityClassName" "nodeSelector" "affinity" }}
{{- with get $.Values $field }}
{{ dict $field . | toYaml }}
{{- end }}
{{- end }}
{{- $tolerations := .Values.tolerations }}
{{- range $lost := list "node.kubernetes.io/not-ready" "node.kubernetes.io/unreachable" }}
{{- $named := false }}
{{- range $.Values.tolerations }}{{ if eq (default "" .key) $lost }}{{ $named = true }}{{ end }}{{ end }}
{{- if not $named }}
{{- $tolerations = append $tolerations (dict "key" $lost "operator" "Exists" "effect" "NoExecute" "tolerationSeconds" 30) }}
{{- end }}
{{- end }}
{{- if .Values.nodePools.enabled }}{{ $tolerations = append $tolerations (dict "key" "CriticalAddonsOnly" "operator" "Exists") }}{{ end }}
tolerations: {{ toYaml $tolerations | nindent 2 }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
volumes:
  - name: tmp
    emptyDir: {sizeLimit: 1Gi}
  {{- range $name, $_ := include "turndown.secrets" . | fromYaml }}
  - name: {{ $name }}
    secret: {secretName: {{ quote .secret }}, optional: true}
  {{- end }}
  {{- with .Values.extraVolumes }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end }}

{{- define "turndown.image" -}}
{{- $version := printf ":%s" (default .Chart.AppVersion .Values.image.tag) }}
{{- with .Values.image.digest }}{{ $version = printf "@%s" . }}{{ end }}
{{- print .Values.image.repository $version }}
{{- end }}

{{/* Puts the values into the waker's Deployment or the observer's DaemonSet. It takes a list of the root, the part's values and that object. */}}
{{- define "turndown.onDemandPod" -}}
{{- $root := first . }}
{{- $values := index . 1 }}
{{- $template := (last .).spec.template }}
{{- $pod := $template.spec }}
{{- $container := first $pod.containers }}
{{- $_ := set $container "image" (include "turndown.image" $root) }}
{{- $_ := set $container "resources" $values.resources }}
{{- $_ := set $pod "priorityClassName" $root.Values.priorityClassName }}
{{- $_ := set $template.metadata "labels" (merge $template.metadata.labels $values.podLabels) }}
{{- with $values.podAnnotations }}{{ $_ := set $template.metadata "annotations" . }}{{ end }}
{{- with $values.affinity }}{{ $_ := set $pod "affinity" . }}{{ end }}
{{- range $root.Values.image.pullSecrets }}{{ $_ := set $pod "imagePullSecrets" (append (default list $pod.imagePullSecrets) (dict "name" .)) }}{{ end }}
{{- end }}

{{/* Puts the values into the waker's Deployment. It takes a list of the root and that object. */}}
{{- define "turndown.waker" -}}
{{- $root := first . }}
{{- $values := $root.Values.onDemand }}
{{- $spec := (last .).spec }}
{{- $pod := $spec.template.spec }}
{{- $container := first $pod.containers }}
{{- include "turndown.onDemandPod" (list $root $values (last .)) }}
{{- $_ := set $spec "replicas" $values.replicas }}
{{- $_ := set $container "args" (concat $container.args $values.args) }}
{{- $_ := set $pod "nodeSelector" $root.Values.nodeSelector }}
{{- $_ := set $pod "tolerations" (concat $pod.tolerations $root.Values.tolerations) }}
{{- end }}

{{/* The controller's right to delete its slices goes with the waker, and one that stayed would send traffic nowhere. */}}
{{- define "turndown.refuseToStrandSlices" -}}
{{- if and .Release.IsUpgrade (not .Values.onDemand.enabled) }}
{{- if eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" (lookup "v1" "Namespace" "" "turndown-waker")) .Release.Name }}
{{- range (lookup "discovery.k8s.io/v1" "EndpointSlice" "" "").items }}
{{- if eq (dig "metadata" "labels" "endpointslice.kubernetes.io/managed-by" "" .) "turndown.kubecost.com" }}
{{- fail (printf "the EndpointSlice %s/%s still leads to the waker: remove onDemand from every schedule before you turn onDemand.enabled off" .metadata.namespace .metadata.name) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- define "turndown.container" -}}
image: {{ include "turndown.image" . | quote }}
env:
  - name: NODE_NAME
    valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
  - name: POD_NAME
    valueFrom: {fieldRef: {fieldPath: metadata.name}}
  - name: POD_NAMESPACE
    valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
  - name: TURNDOWN_SYSTEM_NAMESPACE
    valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
  - name: MEMORY_LIMIT
    valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: "1"}}
  {{- range $name, $value := include "turndown.settings" . | fromYaml }}
  - name: {{ quote $name }}
    value: {{ replace "$" "$$" $value | quote }}
  {{- end }}
resources: {{ toYaml .Values.resources | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
volumeMounts:
  - {name: tmp, mountPath: /tmp}
  {{- range $name, $_ := include "turndown.secrets" . | fromYaml }}
  - {name: {{ $name }}, mountPath: {{ .path }}, readOnly: true}
  {{- end }}
  {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end }}
