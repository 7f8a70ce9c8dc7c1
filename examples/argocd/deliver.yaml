# Argo CD installs turndown and delivers the schedules too. turndown never contacts Git.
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
    path: manifests/base
    kustomize:
      images: ["turndown=registry.example.com/turndown:v0.1.0"]
  destination: {server: "https://kubernetes.default.svc", namespace: turndown}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [ServerSideApply=true]
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: turndown-schedules
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/platform/schedules.git
    targetRevision: main
    path: .
  destination: {server: "https://kubernetes.default.svc"}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    retry: {limit: 10} # until the first application has brought the CRDs
