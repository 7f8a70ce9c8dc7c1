{{- /* Every object but the controller's Deployment and its hook comes from files/, which is generated from the kustomizations. */ -}}
{{- $parts := dict
  "crds" .Values.crds.install
  "base" true
  "all-kinds" .Values.allKinds.enabled
  "apply-workloads" .Values.applyWorkloads.enabled
  "kubecost" .Values.kubecost.enabled
  "load-balancers" .Values.loadBalancers.enabled
  "monitoring" .Values.monitoring.enabled
  "network-policy" .Values.networkPolicy.enabled
  "node-pools" .Values.nodePools.enabled
  "on-demand" .Values.onDemand.enabled
  "ui" .Values.ui.enabled
  "webhooks" .Values.webhooks.enabled
}}
{{- include "turndown.refuseToStrandSlices" . }}
{{- range $part, $enabled := $parts }}
{{- if $enabled }}
{{- range $.Files.Get (printf "files/%s.yaml" $part) | splitList "\n---\n" }}
{{- $object := fromYaml . }}
{{- $metadata := $object.metadata }}
{{- range prepend (default list $object.subjects) $metadata }}
  {{- if eq (default "" .namespace) "turndown" }}{{ $_ := set . "namespace" $.Release.Namespace }}{{ end }}
{{- end }}
{{- $labels := include "turndown.labels" $ | fromYaml }}
{{- $annotations := dict }}
{{- if eq $part "monitoring" }}{{ $labels = merge $labels $.Values.monitoring.labels }}{{ end }}
{{- /* Helm does not wait for a Namespace to go, and nothing can be installed into one that is going. */}}
{{- if or (eq $part "crds") (eq $object.kind "Namespace") }}{{ $annotations = dict "helm.sh/resource-policy" "keep" }}{{ end }}
{{- if and (eq $part "on-demand") (eq $object.kind "Deployment") }}{{ include "turndown.waker" (list $ $object) }}{{ end }}
{{- if eq $object.kind "DaemonSet" }}{{ include "turndown.onDemandPod" (list $ $.Values.onDemand.observer $object) }}{{ end }}
{{- if and (eq $part "ui") (eq $object.kind "Deployment") }}{{ include "turndown.ui" (list $ $object) }}{{ end }}
{{- if and (eq $object.kind "ServiceAccount") (eq $metadata.name "turndown") }}{{ $annotations = $.Values.serviceAccount.annotations }}{{ end }}
{{- $_ := set $metadata "labels" (merge (default dict $metadata.labels) $labels) }}
{{- with merge (default dict $metadata.annotations) $annotations }}{{ $_ := set $metadata "annotations" . }}{{ end }}
{{- if or $.Values.onDemand.observer.enabled (ne (get $metadata.labels "app.kubernetes.io/component") "observer") }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
