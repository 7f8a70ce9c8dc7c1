apiVersion: kubecost.com/v1alpha1
kind: TurndownSummary
metadata: {name: turndown, namespace: commons}
version: 1
inputs:
  systemNamespace: turndown
  schedules:
    - name: nights
      created: "2026-12-01T09:00:00Z"
      file: schedules/nights.yaml
      commit: 0123abc
      spec:
        windows: [{sleep: "20:00", wake: "07:00"}]
        workloads: {namespaces: [commons], exclude: [{namespace: commons, name: cache}]}
  policies:
    - name: limits
      created: "2026-12-01T09:00:00Z"
      spec:
        maxOverride: 12h
        requireAwake: [{from: "Mon 21:00", until: "Mon 23:00", namespaces: [commons]}]
        localSchedules: {namespaces: []}
  overrides:
    - name: awake-x7k2p
      created: "2027-01-03T22:00:00Z"
      holder: on-call
      spec: {state: Awake, schedule: "*", until: "2027-01-04T02:00:00Z", by: admin}
  backends:
    - {selector: {app: webhook}, serves: ValidatingWebhookConfiguration/policies}
  needed:
    - {selector: app=db, from: "2027-01-04T02:30:00Z", until: "2027-01-04T15:30:00Z"}
    - {selector: app=web, indirect: true}
problems:
  - {object: Deployment/commons/web, reason: NotReady, message: "it was woken, but is not ready: 0 of 1 pod ready"}
