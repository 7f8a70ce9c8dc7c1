apiVersion: kubecost.com/v1alpha1
kind: TurndownSummary
metadata: {name: turndown, namespace: dev}
version: 1
inputs:
  systemNamespace: turndown
  onDemand: true
  schedules:
    - name: nights
      created: "2026-12-01T09:00:00Z"
      spec:
        windows: [{sleep: "20:00", wake: "07:00"}]
        workloads: {namespaces: [dev]}
