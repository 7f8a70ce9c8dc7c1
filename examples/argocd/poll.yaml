# Argo CD installs the chart. turndown polls the config repo and reports to it.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: turndown
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/platform/turndown.git # your copy of this project
    targetRevision: v0.1.0
    path: manifests/chart
    helm:
      valuesObject:
        image: {repository: registry.example.com/turndown, tag: v0.1.0}
        clusterName: dev
        git:
          url: https://git.example.com/platform/schedules.git
  destination: {server: "https://kubernetes.default.svc", namespace: turndown}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true, ServerSideApply=true]
    managedNamespaceMetadata:
      labels: {pod-security.kubernetes.io/enforce: restricted, pod-security.kubernetes.io/warn: restricted}
