# Written by `make generate`. Do not edit.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  labels:
    app.kubernetes.io/name: turndown
  name: turndown
  namespace: turndown
spec:
  podMetricsEndpoints:
  - honorLabels: true
    port: metrics
  selector:
    matchLabels:
      app.kubernetes.io/name: turndown
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  labels:
    app.kubernetes.io/name: turndown
  name: turndown-waker
  namespace: turndown
spec:
  namespaceSelector:
    matchNames:
    - turndown-waker
  podMetricsEndpoints:
  - port: metrics
  selector:
    matchLabels:
      app.kubernetes.io/name: turndown-waker
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  labels:
    app.kubernetes.io/name: turndown
  name: turndown
  namespace: turndown
spec:
  groups:
  - name: turndown
    rules:
    - alert: TurndownShouldBeAwake
      annotations:
        description: '{{ $value }} still asleep after 10 minutes. `turndown status`
          names the cause.'
        summary: Workloads in {{ $labels.namespace }} should be awake and are not.
      expr: max by (cluster, namespace) (turndown_overdue_workloads) > 0
      for: 10m
      labels:
        severity: critical
    - alert: TurndownPoolShouldBeAwake
      annotations:
        description: It is not back at its saved size after 20 minutes. `turndown
          status` names the cause.
        summary: The node pool {{ $labels.pool }} should be awake and is not.
      expr: max by (cluster, provider, pool) (turndown_node_pool_overdue) > 0
      for: 20m
      labels:
        severity: critical
    - alert: TurndownDatabaseShouldBeAwake
      annotations:
        description: It is not back after 30 minutes. `turndown status` says what
          it waits for.
        summary: The database {{ $labels.database }} should be available and is not.
      expr: max by (cluster, provider, location, database) (turndown_database_overdue)
        > 0
      for: 30m
      labels:
        severity: critical
    - alert: TurndownDatabaseStartFailing
      annotations:
        description: The start is retried each minute. `turndown status` gives the
          cloud's reason.
        summary: The database {{ $labels.database }} fails to start.
      expr: max by (cluster, provider, location, database) (turndown_database_start_failing)
        > 0
      for: 5m
      labels:
        severity: critical
    - alert: TurndownDown
      annotations:
        description: Run `turndown doctor`. `turndown restore` wakes everything without
          the controller.
        summary: No turndown controller is at work, so nothing will wake.
      expr: |
        time() - max by (cluster) (max_over_time(turndown_last_survey_timestamp_seconds[1d])) > 300
        or absent_over_time(turndown_last_survey_timestamp_seconds[5m])
      for: 5m
      labels:
        severity: critical
    - alert: TurndownWakeSlow
      annotations:
        description: Some of its targets are not ready yet. `turndown status` shows
          which.
        summary: The wake of {{ $labels.schedule }} has taken over 15 minutes.
      expr: max by (cluster, schedule) (turndown_wake_lateness_seconds) > 900
      labels:
        severity: warning
    - alert: TurndownScheduleFailing
      annotations:
        description: '`turndown status` names each object and its cause.'
        summary: The schedule {{ $labels.schedule }} is failing ({{ $labels.reason
          }}).
      expr: max by (cluster, schedule, reason) (turndown_schedule_problems{severity="failure"})
        > 0
      for: 15m
      labels:
        severity: warning
    - alert: TurndownGitSyncFailing
      annotations:
        description: The last good revision stays in force. The log and the report
          name the cause.
        summary: The config repo is not being applied.
      expr: max by (cluster) (turndown_git_sync_success) == 0
      for: 15m
      labels:
        severity: warning
    - alert: TurndownReportFailing
      annotations:
        description: Sleeps and wakes go on. The log names the cause.
        summary: Reports are not reaching Git.
      expr: max by (cluster) (turndown_report_success) == 0
      for: 1h
      labels:
        severity: warning
    - alert: TurndownSavingsFell
      annotations:
        description: '`turndown savings --missed` names what kept the nodes up.'
        summary: The last night saved less than half of what any of the six before
          it did.
      expr: |
        sum_over_time(max by (cluster, currency) (turndown_savings_per_hour)[1d:10m])
        < 0.5 * min_over_time(sum_over_time(max by (cluster, currency) (turndown_savings_per_hour)[1d:10m])[6d:3h] offset 1d)
      labels:
        severity: warning
---
apiVersion: v1
data:
  turndown.json: |
    {
      "uid": "turndown",
      "title": "turndown",
      "schemaVersion": 39,
      "tags": [
        "kubernetes",
        "turndown"
      ],
      "time": {
        "from": "now-7d",
        "to": "now"
      },
      "refresh": "1m",
      "templating": {
        "list": [
          {
            "name": "datasource",
            "label": "Data source",
            "type": "datasource",
            "query": "prometheus"
          },
          {
            "name": "cluster",
            "label": "Cluster",
            "type": "query",
            "datasource": {
              "type": "prometheus",
              "uid": "${datasource}"
            },
            "query": "label_values(turndown_last_survey_timestamp_seconds, cluster)",
            "refresh": 2,
            "includeAll": true,
            "allValue": ".*",
            "multi": true,
            "current": {
              "text": "All",
              "value": "$__all"
            }
          }
        ]
      },
      "panels": [
        {
          "id": 1,
          "type": "stat",
          "title": "Should be awake",
          "description": "Workloads that are still asleep although nothing asks for it.",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 0, "y": 0, "w": 4, "h": 4},
          "fieldConfig": {"defaults": {"unit": "short", "thresholds": {"mode": "absolute", "steps": [{"color": "green", "value": null}, {"color": "red", "value": 1}]}}},
          "targets": [
            {"refId": "A", "expr": "sum(turndown_overdue_workloads{cluster=~\"$cluster\"}) or 0 * max(turndown_last_survey_timestamp_seconds{cluster=~\"$cluster\"})", "legendFormat": "workloads", "instant": true}
          ]
        },
        {
          "id": 2,
          "type": "stat",
          "title": "Controller last at work",
          "description": "The leader looks at every workload at least once a minute.",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 4, "y": 0, "w": 4, "h": 4},
          "fieldConfig": {"defaults": {"unit": "s", "thresholds": {"mode": "absolute", "steps": [{"color": "green", "value": null}, {"color": "red", "value": 300}]}}},
          "targets": [
            {"refId": "A", "expr": "time() - min(max by (cluster) (turndown_last_survey_timestamp_seconds{cluster=~\"$cluster\"}))", "legendFormat": "age", "instant": true}
          ]
        },
        {
          "id": 3,
          "type": "stat",
          "title": "Git",
          "description": "Whether the last poll and the last report succeeded.",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 8, "y": 0, "w": 4, "h": 4},
          "fieldConfig": {"defaults": {"unit": "short", "mappings": [{"type": "value", "options": {"0": {"text": "Failing", "color": "red"}, "1": {"text": "OK", "color": "green"}}}]}},
          "targets": [
            {"refId": "A", "expr": "min(max by (cluster) (turndown_git_sync_success{cluster=~\"$cluster\"}))", "legendFormat": "sync", "instant": true},
            {"refId": "B", "expr": "min(max by (cluster) (turndown_report_success{cluster=~\"$cluster\"}))", "legendFormat": "report", "instant": true}
          ]
        },
        {
          "id": 4,
          "type": "stat",
          "title": "Workloads asleep",
          "description": "Each workload counts once, however many schedules cover it.",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 12, "y": 0, "w": 4, "h": 4},
          "fieldConfig": {"defaults": {"unit": "short", "thresholds": {"mode": "absolute", "steps": [{"color": "blue", "value": null}]}}},
          "targets": [
            {"refId": "A", "expr": "sum(turndown_asleep_workloads{cluster=~\"$cluster\"})", "legendFormat": "workloads", "instant": true}
          ]
        },
        {
          "id": 5,
          "type": "stat",
          "title": "Saving per hour",
          "description": "What the nodes would cost with nothing asleep, less what they cost.",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 16, "y": 0, "w": 4, "h": 4},
          "fieldConfig": {"defaults": {"unit": "short", "decimals": 2, "thresholds": {"mode": "absolute", "steps": [{"color": "blue", "value": null}]}}},
          "targets": [
            {"refId": "A", "expr": "sum by (currency) (turndown_savings_per_hour{cluster=~\"$cluster\"})", "legendFormat": "{{currency}}", "instant": true}
          ],
          "options": {"textMode": "value_and_name"}
        },
        {
          "id": 6,
          "type": "stat",
          "title": "Saved in this range",
          "description": "The hourly saving, added up minute by minute.",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 20, "y": 0, "w": 4, "h": 4},
          "fieldConfig": {"defaults": {"unit": "short", "decimals": 2, "thresholds": {"mode": "absolute", "steps": [{"color": "blue", "value": null}]}}},
          "targets": [
            {"refId": "A", "expr": "sum by (currency) (sum_over_time(max by (cluster, currency) (turndown_savings_per_hour{cluster=~\"$cluster\"})[$__range:1m])) / 60", "legendFormat": "{{currency}}", "instant": true}
          ],
          "options": {"textMode": "value_and_name"}
        },
        {
          "id": 7,
          "type": "state-timeline",
          "title": "Schedules",
          "description": "Each schedule's phase.",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 0, "y": 4, "w": 24, "h": 7},
          "fieldConfig": {"defaults": {"unit": "short", "mappings": [{"type": "value", "options": {"1": {"text": "Awake", "color": "green"}, "2": {"text": "FallingAsleep", "color": "light-blue"}, "3": {"text": "Asleep", "color": "dark-blue"}, "4": {"text": "Waking", "color": "yellow"}}}]}},
          "targets": [
            {"refId": "A", "expr": "max by (cluster, schedule) (1 * (turndown_schedule_phase{cluster=~\"$cluster\",phase=\"Awake\"} == 1) or 2 * (turndown_schedule_phase{cluster=~\"$cluster\",phase=\"FallingAsleep\"} == 1) or 3 * (turndown_schedule_phase{cluster=~\"$cluster\",phase=\"Asleep\"} == 1) or 4 * (turndown_schedule_phase{cluster=~\"$cluster\",phase=\"Waking\"} == 1))", "legendFormat": "{{cluster}} {{schedule}}"}
          ]
        },
        {
          "id": 8,
          "type": "timeseries",
          "title": "Wakes",
          "description": "From the start of a wake until all is ready. With wakeAhead: auto, wakes start early enough for that.",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 0, "y": 11, "w": 12, "h": 8},
          "fieldConfig": {"defaults": {"unit": "s"}},
          "targets": [
            {"refId": "A", "expr": "max by (schedule) (turndown_wake_lateness_seconds{cluster=~\"$cluster\"})", "legendFormat": "{{schedule}} under way"},
            {"refId": "B", "expr": "max by (schedule) (turndown_last_wake_duration_seconds{cluster=~\"$cluster\"})", "legendFormat": "{{schedule}} last"}
          ]
        },
        {
          "id": 9,
          "type": "timeseries",
          "title": "Problems",
          "description": "turndown status names the objects.",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 12, "y": 11, "w": 12, "h": 8},
          "fieldConfig": {"defaults": {"unit": "short"}},
          "targets": [
            {"refId": "A", "expr": "sum by (schedule, severity, reason) (turndown_schedule_problems{cluster=~\"$cluster\"})", "legendFormat": "{{schedule}} {{severity}} {{reason}}"}
          ]
        },
        {
          "id": 10,
          "type": "timeseries",
          "title": "Cores asleep",
          "description": "CPU requests of the pods that were removed.",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 0, "y": 19, "w": 8, "h": 8},
          "fieldConfig": {"defaults": {"unit": "short"}},
          "targets": [
            {"refId": "A", "expr": "sum by (schedule) (turndown_asleep_cpu_cores{cluster=~\"$cluster\"})", "legendFormat": "{{schedule}}"}
          ]
        },
        {
          "id": 11,
          "type": "timeseries",
          "title": "Memory asleep",
          "description": "Memory requests of the pods that were removed.",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 8, "y": 19, "w": 8, "h": 8},
          "fieldConfig": {"defaults": {"unit": "bytes"}},
          "targets": [
            {"refId": "A", "expr": "sum by (schedule) (turndown_asleep_memory_bytes{cluster=~\"$cluster\"})", "legendFormat": "{{schedule}}"}
          ]
        },
        {
          "id": 12,
          "type": "timeseries",
          "title": "Nodes asleep",
          "description": "Nodes that were removed.",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 16, "y": 19, "w": 8, "h": 8},
          "fieldConfig": {"defaults": {"unit": "short"}},
          "targets": [
            {"refId": "A", "expr": "sum by (schedule) (turndown_asleep_nodes{cluster=~\"$cluster\"})", "legendFormat": "{{schedule}}"}
          ]
        },
        {
          "id": 13,
          "type": "bargauge",
          "title": "Saved by team in this range",
          "description": "A team is the value of a policy's teamLabel on a namespace.",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 0, "y": 27, "w": 8, "h": 8},
          "fieldConfig": {"defaults": {"unit": "short", "decimals": 2, "min": 0, "thresholds": {"mode": "absolute", "steps": [{"color": "blue", "value": null}]}}},
          "targets": [
            {"refId": "A", "expr": "sort_desc(sum by (team, currency) (sum_over_time(max by (cluster, namespace, team, currency) (turndown_namespace_savings_per_hour{cluster=~\"$cluster\"})[$__range:1m])) / 60)", "legendFormat": "{{team}} ({{currency}})", "instant": true}
          ],
          "options": {"orientation": "horizontal"}
        },
        {
          "id": 14,
          "type": "timeseries",
          "title": "Saving per hour by team",
          "description": "What a pool saves is shared among the pods that left it, by their requests.",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 8, "y": 27, "w": 8, "h": 8},
          "fieldConfig": {"defaults": {"unit": "short", "decimals": 2}},
          "targets": [
            {"refId": "A", "expr": "sum by (team, currency) (turndown_namespace_savings_per_hour{cluster=~\"$cluster\"})", "legendFormat": "{{team}} ({{currency}})"}
          ]
        },
        {
          "id": 15,
          "type": "timeseries",
          "title": "Dry runs would save per hour",
          "description": "None of this is saved, and no other panel counts it.",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 16, "y": 27, "w": 8, "h": 8},
          "fieldConfig": {"defaults": {"unit": "short", "decimals": 2}},
          "targets": [
            {"refId": "A", "expr": "sum by (currency) (turndown_dry_run_savings_per_hour{cluster=~\"$cluster\"})", "legendFormat": "{{currency}}"}
          ]
        },
        {
          "id": 16,
          "type": "timeseries",
          "title": "What the nodes cost per hour",
          "description": "Needed and missed make up the cost. Saved lies on top, and has the databases too.",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 0, "y": 35, "w": 8, "h": 8},
          "fieldConfig": {"defaults": {"unit": "short", "decimals": 2, "min": 0, "custom": {"fillOpacity": 50, "stacking": {"mode": "normal"}}}},
          "targets": [
            {"refId": "A", "expr": "sum by (currency) (turndown_node_cost_per_hour{cluster=~\"$cluster\"}) - sum by (currency) (turndown_missed_savings_per_hour{cluster=~\"$cluster\"})", "legendFormat": "needed ({{currency}})"},
            {"refId": "B", "expr": "sum by (currency) (turndown_missed_savings_per_hour{cluster=~\"$cluster\"})", "legendFormat": "missed ({{currency}})"},
            {"refId": "C", "expr": "sum by (currency) (turndown_savings_per_hour{cluster=~\"$cluster\"})", "legendFormat": "saved ({{currency}})"}
          ]
        },
        {
          "id": 17,
          "type": "bargauge",
          "title": "What kept machines up in this range",
          "description": "turndown savings --missed names each object and its fix.",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 8, "y": 35, "w": 8, "h": 8},
          "fieldConfig": {"defaults": {"unit": "short", "decimals": 2, "min": 0, "thresholds": {"mode": "absolute", "steps": [{"color": "blue", "value": null}]}}},
          "targets": [
            {"refId": "A", "expr": "sort_desc(sum by (reason, team, currency) (sum_over_time(max by (cluster, reason, team, currency) (turndown_cause_missed_savings_per_hour{cluster=~\"$cluster\"})[$__range:1m])) / 60)", "legendFormat": "{{reason}}, {{team}} ({{currency}})", "instant": true}
          ],
          "options": {"orientation": "horizontal"}
        },
        {
          "id": 18,
          "type": "stat",
          "title": "Share saved in this range",
          "description": "Saved, as a share of that and the cost of the nodes together.",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 16, "y": 35, "w": 8, "h": 8},
          "fieldConfig": {"defaults": {"unit": "percentunit", "decimals": 0, "thresholds": {"mode": "absolute", "steps": [{"color": "blue", "value": null}]}}},
          "targets": [
            {"refId": "A", "expr": "sum by (currency) (sum_over_time(max by (cluster, currency) (turndown_savings_per_hour{cluster=~\"$cluster\"})[$__range:1m])) / (sum by (currency) (sum_over_time(max by (cluster, currency) (turndown_savings_per_hour{cluster=~\"$cluster\"})[$__range:1m])) + sum by (currency) (sum_over_time(max by (cluster, currency) (turndown_node_cost_per_hour{cluster=~\"$cluster\"})[$__range:1m])))", "legendFormat": "{{currency}}", "instant": true}
          ]
        }
      ]
    }
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/name: turndown
    grafana_dashboard: "1"
  name: turndown-dashboard
  namespace: turndown
