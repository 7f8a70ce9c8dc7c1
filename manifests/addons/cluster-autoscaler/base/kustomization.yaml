# cluster-autoscaler for AWS, less the way it finds its groups: use ../eks or ../kops.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kube-system
labels:
  - pairs:
      app.kubernetes.io/name: cluster-autoscaler
    includeSelectors: true
resources:
  - rbac.yaml
  - deployment.yaml
# The Deployment's flags read these. An overlay changes them with `behavior: merge`.
configMapGenerator:
  - name: cluster-autoscaler
    literals:
      - MAX_NODES_TOTAL=0 # no limit
      - EXPANDER=least-waste
      - SCALE_DOWN_DELAY_AFTER_ADD=10m
      - SCALE_DOWN_DELAY_AFTER_FAILURE=3m
      - SCALE_DOWN_UNNEEDED_TIME=10m
      - SCALE_DOWN_UNREADY_TIME=20m
      - SCALE_DOWN_UTILIZATION_THRESHOLD=0.5
