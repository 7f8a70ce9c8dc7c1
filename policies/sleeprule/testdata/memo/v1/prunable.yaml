# A Deployment that is held from a Kustomization that prunes.
apiVersion: apps/v1
kind: Deployment
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/reconcile: disabled
    turndown.kubecost.com/saved: '{"version":1,"kind":"Deployment.apps","schedule":"nights","fields":[{"path":"/spec/replicas","was":3,"set":0,"flux":"/spec/replicas"},{"path":"/metadata/annotations/kustomize.toolkit.fluxcd.io~1reconcile","set":"disabled"}]}'
    turndown.kubecost.com/memo: '{"version":1,"flux":"prunable"}'
spec: {replicas: 0}
