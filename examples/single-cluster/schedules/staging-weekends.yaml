apiVersion: kubecost.com/v1alpha1
kind: TurndownSchedule
metadata:
  name: staging-weekends
spec:
  timeZone: Europe/Berlin
  windows:
    - sleep: Fri 22:00
      wake: Mon 06:00
  workloads:
    namespaces: [staging]
    exclude:
      - {kind: Deployment, name: gateway}
