# Flux installs the chart and delivers the schedules too. turndown never contacts Git.
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: turndown
  namespace: flux-system
spec:
  interval: 1h
  releaseName: turndown
  targetNamespace: turndown
  install:
    createNamespace: true
  uninstall:
    timeout: 20m # the chart wakes everything first
  chart:
    spec:
      chart: manifests/chart
      reconcileStrategy: Revision
      sourceRef: {kind: GitRepository, name: turndown}
  values:
    image: {repository: registry.example.com/turndown, tag: v0.1.0}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: turndown-schedules
  namespace: flux-system
spec:
  interval: 10m
  retryInterval: 30s # until the chart has brought the CRDs
  sourceRef: {kind: GitRepository, name: flux-system}
  path: schedules
  prune: true
  wait: true # a schedule is Ready while asleep too; an invalid one fails this Kustomization
