# Each document becomes a file in Git. NIGHT_ZONE and DAY_ZONE are zones in which it is night and day at present.
# policy.yaml
apiVersion: kubecost.com/v1alpha1
kind: TurndownPolicy
metadata: {name: default}
spec:
  maxOverride: 48h
  teamLabel: team
  prices:
    currency: USD
    cpuHour: "0.03"
    memoryGiBHour: "0.005"
    nodeHour: {e2-standard-4: "0.20"}
    databaseHour: {db-custom-2-7680: "0.14"}
---
# schedules/dev-nights.yaml
apiVersion: kubecost.com/v1alpha1
kind: TurndownSchedule
metadata: {name: dev-nights}
spec:
  timeZone: NIGHT_ZONE
  windows:
    - {sleep: Mon-Fri 20:00, wake: Mon-Fri 07:00}
  holidays:
    dates: ["HOLIDAY"]
  workloads:
    namespaces: [dev-*, shared]
---
# schedules/previews.yaml
apiVersion: kubecost.com/v1alpha1
kind: TurndownSchedule
metadata: {name: previews}
spec:
  timeZone: NIGHT_ZONE
  windows:
    - {sleep: Mon-Fri 18:00, wake: Mon-Fri 09:00}
  onDemand: {idleAfter: 30m}
  workloads:
    namespaces: [preview-*]
---
# schedules/staging-weekends.yaml
apiVersion: kubecost.com/v1alpha1
kind: TurndownSchedule
metadata: {name: staging-weekends}
spec:
  dryRun: true
  timeZone: DAY_ZONE
  windows:
    - {sleep: Fri 22:00, wake: Mon 05:00}
  workloads:
    namespaces: [staging]
---
# teams/mobile.yaml
apiVersion: kubecost.com/v1alpha1
kind: TurndownLocalSchedule
metadata: {name: hours, namespace: dev-mobile}
spec:
  timeZone: DAY_ZONE
  windows:
    - {sleep: "21:00", wake: "08:00"}
---
# teams/payments.yaml
apiVersion: kubecost.com/v1alpha1
kind: TurndownLocalSchedule
metadata: {name: needs, namespace: dev-payments}
spec:
  needs:
    - {namespace: shared, selector: {matchLabels: {app: postgres}}}
