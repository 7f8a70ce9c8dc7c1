# yaml-language-server: $schema={{if .Clusters}}../{{end}}.turndown/schema.json
apiVersion: kubecost.com/v1alpha1
kind: TurndownPolicy
metadata:
  name: default
spec:
  # No schedule or override puts these to sleep.
  protect:
    namespaces: [{{range $i, $name := .Protect}}{{if $i}}, {{end}}{{quote $name}}{{end}}]
  maxOverride: 24h
  # Savings are grouped by this label of the Namespaces.
  {{with .TeamLabel}}teamLabel: {{quote .}}{{else}}# teamLabel: team{{end}}
  # Your own prices take the place of list prices.
  # prices: {currency: USD, cpuHour: "0.031", memoryGiBHour: "0.004"}
