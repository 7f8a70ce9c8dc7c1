apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: dev-shop
  namespace: turndown-waker
  annotations:
    turndown.kubecost.com/version: "1"
    turndown.kubecost.com/deployed: 0a1b2c3d 9f8e7d6c
    turndown.kubecost.com/use-unknown: there is no answer from Prometheus
    turndown.kubecost.com/no-way-back: no waker is ready in namespace turndown-waker
spec:
  holderIdentity: a request to Service storefront
  renewTime: "2027-01-06T21:00:00.123456Z"
