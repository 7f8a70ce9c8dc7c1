apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - pod-monitor.yaml
  - prometheus-rule.yaml
configMapGenerator:
  - name: turndown-dashboard
    namespace: turndown
    files:
      - turndown.json=dashboard.json
    options:
      disableNameSuffixHash: true
      labels:
        grafana_dashboard: "1"
labels:
  - pairs:
      app.kubernetes.io/name: turndown
