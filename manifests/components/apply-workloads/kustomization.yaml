# Lets the config repo deliver applications as well as schedules. Secrets stay out.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
patches:
  - path: deployment.yaml
