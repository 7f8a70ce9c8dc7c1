# Lets the controller put node pools to sleep. Set TURNDOWN_CLOUD and
# TURNDOWN_CLOUD_CLUSTER too, unless Karpenter or Cluster API manages them.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
patches:
  - path: deployment.yaml
    target: {kind: Deployment, name: turndown}
