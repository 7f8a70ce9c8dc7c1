apiVersion: kubecost.com/v1alpha1
kind: TurndownPolicy
metadata:
  name: hooks
spec:
  hookHosts:
    - slack.com
    - alertmanager.monitoring.svc:9093
