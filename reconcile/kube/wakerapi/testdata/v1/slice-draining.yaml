apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: storefront-turndown
  namespace: dev-shop
  labels:
    endpointslice.kubernetes.io/managed-by: turndown.kubecost.com
    kubernetes.io/service-name: storefront
  annotations:
    turndown.kubecost.com/waker: '{"version":1,"state":"Awake","idleAfter":1800000000000,"redirect":["http"],"sleepers":["10.1.0.12","10.1.0.9"],"late":true,"draining":true}'
addressType: IPv4
ports: [{name: http, port: 20417, protocol: TCP}]
endpoints:
  - addresses: [10.1.0.7]
    conditions: {ready: false, serving: true, terminating: true}
