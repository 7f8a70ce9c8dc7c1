apiVersion: kubecost.com/v1alpha1
kind: TurndownSummary
metadata:
  name: turndown
  namespace: commons
version: 1
inputs:
  systemNamespace: turndown
  schedules:
    - name: nights
      spec:
        windows: [{sleep: "20:00", wake: "07:00"}]
        workloads: {namespaces: [commons]}
causes:
  - object: Namespace/commons
    reason: NeedNotReady
    root: NoNodeFits
    level: Failure
    message: "it waits for something that it needs in another namespace: 0/3 nodes are available"
  - object: Deployment/commons/web
    reason: GracePeriod
    level: Waiting
    message: it was created or raised in mid-sleep
    until: "2027-01-04T22:15:00Z"
  - object: Commit/0123abc
    reason: CommitRefused
    level: Warning
omitted: 3
