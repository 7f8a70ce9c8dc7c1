# Written by `make generate`. Do not edit.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  labels:
    app.kubernetes.io/name: turndown
  name: turndown
  namespace: turndown
spec:
  ingress:
  - from:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: monitoring
    ports:
    - port: metrics
  - ports:
    - port: webhook
  - from:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: kubecost
    ports:
    - port: 9731
  podSelector:
    matchLabels:
      app.kubernetes.io/name: turndown
  policyTypes:
  - Ingress
