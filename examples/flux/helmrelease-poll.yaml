# Flux installs the chart. turndown polls the config repo and reports to it.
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
    clusterName: dev
    git:
      url: https://git.example.com/platform/schedules.git
