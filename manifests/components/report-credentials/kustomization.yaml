# Pushes reports with the Secret turndown-report, so that turndown-git can be read-only.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: deployment.yaml
