# Applies only commits that are signed by a key in the Secret turndown-signers.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: deployment.yaml
