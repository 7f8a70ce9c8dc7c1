# yaml-language-server: $schema=../.turndown/schema.json
apiVersion: kubecost.com/v1alpha1
kind: TurndownSchedule
metadata:
  name: nights-and-weekends
spec:
  dryRun: true # nothing sleeps until you delete this line
  timeZone: {{quote .TimeZone}}
  windows:
    - sleep: Mon-Fri 20:00
      wake: Mon-Fri 07:00 # so Friday night lasts until Monday
  workloads:
    namespaces:{{range .Namespaces}}
      - {{quote .}}{{end}}
  # holidays:
  #   regions: [DE-BE]
