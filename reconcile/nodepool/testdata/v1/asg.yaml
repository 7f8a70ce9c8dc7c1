apiVersion: v1
kind: ConfigMap
metadata:
  name: turndown-pool-asg-fixture-f16d05ec
  namespace: turndown
  labels:
    turndown.kubecost.com/record: pool
  finalizers:
    - turndown.kubecost.com/pool
data:
  pool.json: |
    {
      "version": 1,
      "provider": "asg",
      "cluster": "us-east-1/dev",
      "pool": "fixture",
      "saved": {
        "size": 3,
        "bounds": {
          "min": 2,
          "max": 6
        },
        "suspended": [
          "ScheduledActions"
        ]
      },
      "readyNodes": 3,
      "nodeLabels": {
        "kubernetes.io/os": "linux"
      },
      "phase": "Asleep",
      "size": 0,
      "removed": {
        "e2-standard-4": 3
      },
      "cordoned": [
        "node-a",
        "node-b"
      ]
    }
