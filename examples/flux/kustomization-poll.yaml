# Flux installs turndown, which polls the config repo and reports to it.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: turndown
  namespace: flux-system
spec:
  interval: 1h
  sourceRef: {kind: GitRepository, name: turndown}
  path: manifests/base
  components:
    - ../components/all-kinds
  prune: true
  deletionPolicy: Orphan # removing the controller at night would leave things asleep
  wait: true
  images:
    - {name: turndown, newName: registry.example.com/turndown, newTag: v0.1.0}
  patches:
    - patch: |
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: turndown, namespace: turndown}
        spec:
          template:
            spec:
              containers:
                - name: turndown
                  env:
                    - {name: TURNDOWN_GIT_URL, value: "https://git.example.com/platform/schedules.git"}
                    - {name: TURNDOWN_CLUSTER_NAME, value: dev}
