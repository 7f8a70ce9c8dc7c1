{{/* Puts the values into the page's Deployment. It takes a list of the root and that object. */}}
{{- define "turndown.ui" -}}
{{- $root := first . }}
{{- $values := $root.Values.ui }}
{{- $spec := (last .).spec }}
{{- $pod := $spec.template.spec }}
{{- $container := first $pod.containers }}
{{- $settings := dict }}
{{- range $name, $value := dict
  "TURNDOWN_CLUSTER_NAME" $root.Values.clusterName
  "TURNDOWN_PUBLIC_URL" $values.publicURL
  "TURNDOWN_OIDC_ISSUER" $values.oidc.issuer
  "TURNDOWN_OIDC_CLIENT_ID" $values.oidc.clientID
  "TURNDOWN_REPORT_URL" (ternary (default $root.Values.git.url $root.Values.report.url) "" $values.savings)
  "TURNDOWN_REPORT_BRANCH" (ternary $root.Values.report.branch "" $values.savings)
}}
  {{- if $value }}{{ $_ := set $settings $name $value }}{{ end }}
{{- end }}
{{- if $values.proxy }}
  {{- $_ := set $settings "TURNDOWN_AUTH" "proxy" }}
  {{- $_ := set $settings "TURNDOWN_LISTEN" "127.0.0.1:8787" }}
  {{- /* The Service leads to the port named http, which is then the proxy's. */}}
  {{- $_ := set $container "ports" (rest $container.ports) }}
  {{- $_ := set $container.readinessProbe.httpGet "port" "health" }}
  {{- $_ := set $pod "containers" (list $container $values.proxy) }}
{{- end }}
{{- range $name, $value := $values.env }}
  {{- $_ := set $settings $name (kindIs "string" $value | ternary $value (toJson $value)) }}
{{- end }}
{{- $env := list }}
{{- range $container.env }}{{ if not (hasKey $settings .name) }}{{ $env = append $env . }}{{ end }}{{ end }}
{{- range $name, $value := $settings }}{{ $env = append $env (dict "name" $name "value" (replace "$" "$$" $value)) }}{{ end }}
{{- $_ := set $container "env" $env }}
{{- $_ := set $container "image" (include "turndown.image" $root) }}
{{- $_ := set $container "resources" $values.resources }}
{{- $_ := set $spec "replicas" $values.replicas }}
{{- $_ := set $pod "nodeSelector" $root.Values.nodeSelector }}
{{- $_ := set $pod "priorityClassName" $root.Values.priorityClassName }}
{{- $_ := set $pod "tolerations" (concat $pod.tolerations $root.Values.tolerations) }}
{{- $_ := mergeOverwrite $spec.template.metadata.annotations $values.podAnnotations }}
{{- range $root.Values.image.pullSecrets }}{{ $_ := set $pod "imagePullSecrets" (append (default list $pod.imagePullSecrets) (dict "name" .)) }}{{ end }}
{{- end }}
