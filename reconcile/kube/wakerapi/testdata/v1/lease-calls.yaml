apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: dev-shop
  namespace: turndown-waker
  annotations:
    turndown.kubecost.com/version: "1"
    turndown.kubecost.com/caller: Deployment/dev-app/cart
    turndown.kubecost.com/calls: |-
      Deployment/dev-app/cart Service/dev-shop/storefront 2027-01-06
      Deployment/dev-shop/storefront Service/shared/postgres 2027-01-01
spec:
  holderIdentity: a connection to Service storefront
  renewTime: "2027-01-06T21:00:00.123456Z"
