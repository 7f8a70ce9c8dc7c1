# Written by `make generate`. Do not edit.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: turndown
  namespace: turndown
spec:
  # Every rule aggregates the pod away, so that a new leader does not restart its clock.
  groups:
    - name: turndown
      rules:
        - alert: TurndownShouldBeAwake
          expr: max by (cluster, namespace) (turndown_overdue_workloads) > 0
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: Workloads in {{ $labels.namespace }} should be awake and are not.
            description: "{{ $value }} still asleep after 10 minutes. `turndown status` names the cause."
        - alert: TurndownPoolShouldBeAwake
          expr: max by (cluster, provider, pool) (turndown_node_pool_overdue) > 0
          for: 20m
          labels: {severity: critical}
          annotations:
            summary: The node pool {{ $labels.pool }} should be awake and is not.
            description: It is not back at its saved size after 20 minutes. `turndown status` names the cause.
        - alert: TurndownDatabaseShouldBeAwake
          expr: max by (cluster, provider, location, database) (turndown_database_overdue) > 0
          for: 30m
          labels: {severity: critical}
          annotations:
            summary: The database {{ $labels.database }} should be available and is not.
            description: It is not back after 30 minutes. `turndown status` says what it waits for.
        - alert: TurndownDatabaseStartFailing
          expr: max by (cluster, provider, location, database) (turndown_database_start_failing) > 0
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: The database {{ $labels.database }} fails to start.
            description: The start is retried each minute. `turndown status` gives the cloud's reason.
        - alert: TurndownDown
          expr: |
            time() - max by (cluster) (max_over_time(turndown_last_survey_timestamp_seconds[1d])) > 300
            or absent_over_time(turndown_last_survey_timestamp_seconds[5m])
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No turndown controller is at work, so nothing will wake.
            description: Run `turndown doctor`. `turndown restore` wakes everything without the controller.
        - alert: TurndownWakeSlow
          expr: max by (cluster, schedule) (turndown_wake_lateness_seconds) > 900
          labels: {severity: warning}
          annotations:
            summary: The wake of {{ $labels.schedule }} has taken over 15 minutes.
            description: Some of its targets are not ready yet. `turndown status` shows which.
        - alert: TurndownScheduleFailing
          expr: max by (cluster, schedule, reason) (turndown_schedule_problems{severity="failure"}) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: The schedule {{ $labels.schedule }} is failing ({{ $labels.reason }}).
            description: "`turndown status` names each object and its cause."
        - alert: TurndownGitSyncFailing
          expr: max by (cluster) (turndown_git_sync_success) == 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: The config repo is not being applied.
            description: The last good revision stays in force. The log and the report name the cause.
        - alert: TurndownReportFailing
          expr: max by (cluster) (turndown_report_success) == 0
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: Reports are not reaching Git.
            description: Sleeps and wakes go on. The log names the cause.
        # It compares with the poorest of the days before, since a weekend saves more than a weekday.
        - alert: TurndownSavingsFell
          expr: |
            sum_over_time(max by (cluster, currency) (turndown_savings_per_hour)[1d:10m])
            < 0.5 * min_over_time(sum_over_time(max by (cluster, currency) (turndown_savings_per_hour)[1d:10m])[6d:3h] offset 1d)
          labels: {severity: warning}
          annotations:
            summary: The last night saved less than half of what any of the six before it did.
            description: "`turndown savings --missed` names what kept the nodes up."
