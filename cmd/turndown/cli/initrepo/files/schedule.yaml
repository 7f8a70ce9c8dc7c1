# yaml-language-server: $schema=../.turndown/schema.json
apiVersion: kubecost.com/v1alpha1
kind: TurndownSchedule
metadata:
  name: {{.Name}}
spec:
  dryRun: true # nothing sleeps until you delete this line
  timeZone: {{quote .Spec.TimeZone}}
{{- with .Spec.Windows}}
  windows:{{range .}}
    - sleep: {{moment .Sleep}}
      wake: {{moment .Wake}}{{if and (days .Sleep "Mon-Fri") (days .Wake "Mon-Fri")}} # so Friday night lasts until Monday{{end}}{{end}}
{{- end}}
{{- with .Spec.OnDemand}}
  onDemand: # it needs the component on-demand
    idleAfter: {{.IdleAfter}}
{{- end}}
{{- with .Spec.KeepAwake}}
  keepAwake:{{range .}}
    - from: {{moment .From}}
      until: {{moment .Until}}
      reason: {{quote .Reason}}{{end}}
{{- end}}
  workloads:
    namespaces:{{range .Spec.Workloads.Namespaces}}
      - {{quote .}}{{end}}
{{- with .Spec.Needs}}
  needs:{{range .}}
    - namespace: {{quote .Namespace}}{{end}}
{{- end}}
{{- if .Spec.Windows}}
  # holidays:
  #   regions: [DE-BE]
{{- end}}
