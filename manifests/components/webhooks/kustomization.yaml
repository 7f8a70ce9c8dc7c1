# Receives push webhooks. Their secret is the key webhookSecret of the Secret turndown-git.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - service.yaml
patches:
  - path: deployment.yaml
