# This cluster's controller takes --git-path clusters/{{.Name}} --cluster-name {{.Name}}
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
  # Add the local schedules of this cluster's teams here.
{{- if .TimeZone}}
patches:
  - target: {kind: TurndownSchedule, name: nights-and-weekends}
    patch: |
      - op: add
        path: /spec/timeZone
        value: {{quote .TimeZone}}
{{- end}}
