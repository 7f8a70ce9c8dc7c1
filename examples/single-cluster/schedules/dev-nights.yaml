apiVersion: kubecost.com/v1alpha1
kind: TurndownSchedule
metadata:
  name: dev-nights
spec:
  timeZone: Europe/Berlin
  windows:
    - sleep: Mon-Fri 20:00
      wake: Mon-Fri 07:00 # so Friday night lasts until Monday
  holidays:
    regions: [DE-BE]
  workloads:
    namespaces: [dev-*]
  wakeOrder:
    - kinds: [StatefulSet] # databases first
