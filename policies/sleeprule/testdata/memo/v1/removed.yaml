# A Deployment that Git removed while it was held.
apiVersion: apps/v1
kind: Deployment
metadata:
  annotations:
    turndown.kubecost.com/saved: '{"version":1,"kind":"Deployment.apps","schedule":"nights","fields":[{"path":"/spec/replicas","was":3,"set":0,"flux":"/spec/replicas"}]}'
    turndown.kubecost.com/memo: '{"version":1,"flux":"removed"}'
spec: {replicas: 0}
