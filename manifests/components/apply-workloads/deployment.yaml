apiVersion: apps/v1
kind: Deployment
metadata:
  name: turndown
  namespace: turndown
spec:
  template:
    spec:
      containers:
        - name: turndown
          env:
            - name: TURNDOWN_APPLY_KINDS
              value: default,ConfigMap,LimitRange,ResourceQuota,Service,DaemonSet,Deployment,StatefulSet,CronJob,HorizontalPodAutoscaler,PodDisruptionBudget,Ingress,NetworkPolicy
