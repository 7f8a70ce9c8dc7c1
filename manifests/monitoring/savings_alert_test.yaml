# Run by: promtool test rules savings_alert_test.yaml. It has a file of its own, since it takes days at a time.
rule_files: [alerts.yaml]
evaluation_interval: 6h
tests:
  - name: a night that saves little warns, and a weekday after a weekend does not
    interval: 5m
    input_series:
      # Each day is twelve hours awake and twelve asleep. The sixth and seventh are a weekend.
      - series: 'turndown_savings_per_hour{cluster="steady",currency="USD"}'
        values: 0x143 4x143 0x143 4x143 0x143 4x143 0x143 4x143 0x143 4x143 4x575 0x143 4x143 0x143 4x143 0x143
      - series: 'turndown_savings_per_hour{cluster="stuck",currency="USD"}'
        values: 0x143 4x143 0x143 4x143 0x143 4x143 0x143 4x143 0x143 4x143 4x575 0x143 4x143 0x143 1x143 0x143
    alert_rule_test:
      - {alertname: TurndownSavingsFell, eval_time: 8d6h}
      - alertname: TurndownSavingsFell
        eval_time: 9d6h
        exp_alerts:
          - exp_labels: {severity: warning, cluster: stuck, currency: USD}
            exp_annotations:
              summary: The last night saved less than half of what any of the six before it did.
              description: "`turndown savings --missed` names what kept the nodes up."
