apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: waker.ports
  namespace: turndown-waker
  annotations:
    turndown.kubecost.com/version: "1"
    turndown.kubecost.com/ports: 20000-29999
