# Egress stays open: the API server's address differs by cluster, and a rule
# that missed it would stop every wake.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: turndown
  namespace: turndown
  labels:
    app.kubernetes.io/name: turndown
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: turndown
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: metrics}]
      from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
    # Push webhooks are signed, and come through whichever ingress the cluster has.
    - ports: [{port: webhook}]
    # Kubecost's front end.
    - ports: [{port: 9731}]
      from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: kubecost
