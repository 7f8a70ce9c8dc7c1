changedAt: "2027-02-02T06:00:01Z"
cluster: eu
clusterUID: 5d0c2a7e-41b3-4f0a-8a57-6c9e1b7d3f20
dryRunSavings:
  from: "2027-02-01T20:00:00Z"
  months:
  - coreHours: 50
    currency: USD
    gibHours: 0
    money: 5
    month: 2027-02
    nodeHours: 0
  total:
    coreHours: 50
    currency: USD
    gibHours: 0
    money: 5
    nodeHours: 0
  until: "2027-02-02T06:00:00Z"
prices:
  cpuHour: "0.1"
  nodeHour:
    small: "1"
savings:
  from: "2027-01-31T20:00:00Z"
  months:
  - coreHours: 12
    currency: USD
    gibHours: 4
    money: 4
    month: 2027-01
    nodeHours: 4
  - coreHours: 20
    currency: USD
    gibHours: 6
    money: 6
    month: 2027-02
    nodeHours: 6
  total:
    coreHours: 32
    currency: USD
    gibHours: 10
    money: 10
    nodeHours: 10
  until: "2027-02-01T06:00:00Z"
schedules:
- generation: 1
  name: nights
  phase: Awake
  ready: true
- generation: 1
  name: pay/hours
  phase: Awake
  ready: true
- dryRun: true
  generation: 1
  name: search/trial
  phase: Awake
  ready: true
  would:
    nextSleep: "2027-02-02T20:00:00Z"
    phase: Awake
teams:
- coreHours: 10
  currency: USD
  gibHours: 10
  money: 3.5
  name: payments
  nodeHours: 3.5
- coreHours: 8
  currency: USD
  gibHours: 0
  money: 3
  name: (no team)
  nodeHours: 3
- coreHours: 8
  currency: USD
  gibHours: 0
  money: 2
  name: retail
  nodeHours: 2
- coreHours: 6
  currency: USD
  gibHours: 0
  money: 1.5
  name: (unattributed)
  nodeHours: 1.5
version: 1
