attachments:
- rightsizing
changedAt: "2027-02-01T19:00:01Z"
cluster: dev
clusterUID: 0b1f6c1e-7a52-4a55-9d0c-3c1d2f9e8a11
errors:
- file: clusters/dev/nights.yaml
  line: 6
  message: 'spec.timeZone: unknown time zone "Europe/Berln": did you mean Europe/Berlin?'
  stage: validate
overrides:
- name: late-fix
  namespace: turndown
  reason: hotfix
  schedule: staging
  state: Awake
  until: "2027-02-01T23:30:00Z"
refusedRevision: 9c41d07be2a35f6610c8d4e97b20a1f35d6e8c72
revision: 4f2a9c1d8e7b6a5f40312c9d8e7f6a5b4c3d2e1f
savings:
  from: "2027-01-29T19:00:00Z"
  months:
  - coreHours: 212
    currency: EUR
    gibHours: 424
    money: 15.76
    month: 2027-01
    nodeHours: 156
    unpriced:
    - gpu
  - coreHours: 24
    currency: EUR
    gibHours: 48
    money: 1.8
    month: 2027-02
    nodeHours: 18
    unpriced:
    - gpu
  total:
    coreHours: 236
    currency: EUR
    gibHours: 472
    money: 17.56
    nodeHours: 174
    unpriced:
    - gpu
  until: "2027-02-01T19:00:00Z"
schedules:
- file: clusters/dev/nights.yaml
  generation: 3
  message: 1 problem
  name: dev-nights
  nextSleep: "2027-02-02T19:00:00Z"
  nextWake: "2027-02-02T06:00:00Z"
  nodePools:
  - message: draining 1 node
    name: dev-pool
    phase: FallingAsleep
    provider: gke
    savedSize: 3
  phase: Asleep
  problemCount: 1
  problems:
  - message: raised three times by argocd-controller, so it is left awake
    object: Deployment/dev/api
    reason: Contested
    warning: true
  ready: true
  timeZone: Europe/Berlin
  workloads:
    asleep: 2
    pending: 1
    protected: 1
    selected: 3
- disabled: true
  generation: 1
  name: staging
  phase: Awake
  ready: true
sleeping:
- kind: CronJob
  name: backup
  namespace: dev
  schedule: dev-nights
- error: the last write was refused
  kind: Deployment
  name: web
  namespace: dev
  savedSize: 4
  schedule: dev-nights
source:
  branch: main
  path: clusters/dev
  url: https://git.example.com/platform/turndown.git
version: 1
warnings:
- file: clusters/dev/app.yaml
  line: 1
  message: 'Service/dev/web is not applied: --apply-kinds does not include Service'
