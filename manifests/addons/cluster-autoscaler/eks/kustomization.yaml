# Finds the groups by the tags that EKS gives them. Each group's bounds are its own minimum and maximum.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
configMapGenerator:
  - name: cluster-autoscaler
    namespace: kube-system
    behavior: merge
    literals:
      - CLUSTER_NAME=my-cluster
      - AWS_REGION=us-east-1
patches:
  - target: {kind: Deployment, name: cluster-autoscaler}
    patch: |-
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/$(CLUSTER_NAME)
