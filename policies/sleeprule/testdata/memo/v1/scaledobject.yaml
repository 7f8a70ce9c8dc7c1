# A sleeping ScaledObject with version 1 of the memo.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  annotations:
    autoscaling.keda.sh/paused-replicas: "1"
    turndown.kubecost.com/saved: '{"version":1,"kind":"ScaledObject.keda.sh","schedule":"nights","fields":[{"path":"/metadata/annotations/autoscaling.keda.sh~1paused-replicas","set":"1"}]}'
    turndown.kubecost.com/memo: '{"version":1,"targetSize":3,"taken":[{"manager":"argocd-controller","apiVersion":"keda.sh/v1alpha1","field":"/metadata/annotations/autoscaling.keda.sh~1paused-replicas"}]}'
spec:
  minReplicaCount: 2
  scaleTargetRef: {name: queue}
