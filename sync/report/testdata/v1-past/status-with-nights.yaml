cluster: dev
clusterUID: uid-dev
schedules:
- generation: 1
  name: nights
  nights:
  - from: "2027-01-04T20:00:00Z"
    problemCount: 3
    problems:
    - message: a webhook refused it
      object: Deployment/dev/web
      reason: SleepFailed
    until: "2027-01-05T07:00:00Z"
    wake:
      due: "2027-01-05T07:00:00Z"
      late: 4m0s
      started: "2027-01-05T07:00:00Z"
      took: 4m0s
  problemCount: 25
  problems:
  - message: it stays awake
    object: Deployment/dev/hook
    reason: Backend
    warning: true
  ready: true
version: 1
