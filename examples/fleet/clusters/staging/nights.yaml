apiVersion: kubecost.com/v1alpha1
kind: TurndownSchedule
metadata:
  name: nights
spec:
  # Both offices use staging, so it sleeps only when neither works.
  windows:
    - sleep: Sat 02:00
      wake: Mon 05:00
  workloads:
    namespaceSelector:
      matchLabels: {env: staging}
