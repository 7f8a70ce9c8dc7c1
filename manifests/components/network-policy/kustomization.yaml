# Limits who can connect to the controller. Policies add up, so admit more with one of your own.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - policy.yaml
