# Sleeping objects as version 1 of the saved record left them, and the patch that must wake each.
- asleep:
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      annotations:
        kustomize.toolkit.fluxcd.io/reconcile: disabled
        turndown.kubecost.com/saved: '{"version":1,"kind":"Deployment.apps","schedule":"nights","fields":[{"path":"/spec/replicas","was":3,"set":0,"flux":"/spec/replicas"},{"path":"/metadata/annotations/kustomize.toolkit.fluxcd.io~1reconcile","set":"disabled"}],"raises":{"count":1,"at":"2027-01-04T22:00:00.25Z","by":"kubectl","undone":true},"unready":true}'
    spec: {replicas: 0}
  wake: {metadata: {annotations: {kustomize.toolkit.fluxcd.io/reconcile: null, turndown.kubecost.com/saved: null}}, spec: {replicas: 3}}
- asleep:
    apiVersion: batch/v1
    kind: CronJob
    metadata:
      annotations:
        turndown.kubecost.com/saved: '{"version":1,"kind":"CronJob.batch","schedule":"nights","fields":[{"path":"/spec/suspend","was":false,"set":true}],"skipMissed":true}'
    spec: {suspend: true}
  wake: {metadata: {annotations: {turndown.kubecost.com/saved: null}}, spec: {suspend: false}}
- asleep:
    apiVersion: apps/v1
    kind: DaemonSet
    metadata:
      annotations:
        turndown.kubecost.com/saved: '{"version":1,"kind":"DaemonSet.apps","fields":[{"path":"/spec/template/spec/nodeSelector/turndown.kubecost.com~1asleep","set":"true","newParents":1}]}'
    spec: {template: {spec: {containers: [], nodeSelector: {turndown.kubecost.com/asleep: "true"}}}}
  wake: {metadata: {annotations: {turndown.kubecost.com/saved: null}}, spec: {template: {spec: {nodeSelector: null}}}}
