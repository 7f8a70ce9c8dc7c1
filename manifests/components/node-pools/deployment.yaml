apiVersion: apps/v1
kind: Deployment
metadata:
  name: turndown
  namespace: turndown
spec:
  template:
    spec:
      # The taint of the host pool, and of most system pools.
      tolerations:
        - {key: CriticalAddonsOnly, operator: Exists}
