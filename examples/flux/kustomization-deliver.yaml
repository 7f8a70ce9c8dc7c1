# Flux installs turndown and delivers the schedules too. turndown never contacts Git.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: turndown
  namespace: flux-system
spec:
  interval: 1h
  sourceRef: {kind: GitRepository, name: turndown}
  path: manifests/base
  prune: true
  deletionPolicy: Orphan # removing the controller at night would leave things asleep
  wait: true
  images:
    - {name: turndown, newName: registry.example.com/turndown, newTag: v0.1.0}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: turndown-schedules
  namespace: flux-system
spec:
  interval: 10m
  dependsOn:
    - name: turndown
  sourceRef: {kind: GitRepository, name: flux-system}
  path: schedules
  prune: true
  wait: true # a schedule is Ready while asleep too; an invalid one fails this Kustomization
