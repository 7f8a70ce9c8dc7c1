# Tells a channel at the sleep, and answers in the same thread at the wake.
apiVersion: kubecost.com/v1alpha1
kind: TurndownSchedule
metadata:
  name: dev-nights
spec:
  timeZone: Europe/Berlin
  windows:
    - {sleep: Mon-Fri 20:00, wake: Mon-Fri 07:00}
  workloads:
    namespaces: [dev-*]
  hooks:
    - name: good-night
      at: Sleep
      url: https://slack.com/api/chat.postMessage
      authSecret: slack
      body: |
        {"channel": "#dev", "text": "{{ .Schedule }} on {{ .Cluster }} sleeps until {{ .Until }}. Working late? turndown wake -n NAMESPACE"}
      capture:
        thread: "{.ts}" # Slack answers 200 even to a refusal, but then without this field
    - name: good-morning
      at: Wake
      url: https://slack.com/api/chat.postMessage
      authSecret: slack
      body: |
        {"channel": "#dev", "thread_ts": "{{ .Captured.thread }}", "text": "{{ .Schedule }} is waking {{ .Workloads }} workloads."}
