# Silences staging's alerts while it sleeps.
apiVersion: kubecost.com/v1alpha1
kind: TurndownSchedule
metadata:
  name: staging-nights
spec:
  timeZone: Europe/Berlin
  windows:
    - {sleep: Mon-Fri 20:00, wake: Mon-Fri 07:00}
  workloads:
    namespaces: [staging]
  hooks:
    # The silence ends by itself at the planned wake, even if the second hook fails.
    - name: silence
      at: Sleep
      url: http://alertmanager.monitoring.svc:9093/api/v2/silences
      body: |
        {
          "matchers": [{"name": "namespace", "value": "staging", "isRegex": false}],
          "startsAt": "{{ .Time }}",
          "endsAt": "{{ .Until }}",
          "createdBy": "turndown",
          "comment": "{{ .Schedule }} is asleep"
        }
      capture:
        silence: "{.silenceID}"
    - name: end-silence
      at: Wake
      method: DELETE
      url: http://alertmanager.monitoring.svc:9093/api/v2/silence/{{ .Captured.silence }}
