# Your copy of this project, which the other files install from.
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: turndown
  namespace: flux-system
spec:
  interval: 1h
  url: https://git.example.com/platform/turndown.git
  ref:
    tag: v0.1.0
