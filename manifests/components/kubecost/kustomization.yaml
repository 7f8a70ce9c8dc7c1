# Stands in for Kubecost's cluster controller: its routes on port 9731, its key file and Kubescaler.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
  - service.yaml
patches:
  - path: deployment.yaml
