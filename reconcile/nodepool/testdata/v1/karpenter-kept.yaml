apiVersion: v1
kind: ConfigMap
metadata:
  name: turndown-pool-karpenter-fixture-f16d05ec
  namespace: turndown
  labels:
    turndown.kubecost.com/record: pool
  finalizers:
    - turndown.kubecost.com/pool
data:
  pool.json: |
    {
      "version": 1,
      "provider": "karpenter",
      "pool": "fixture",
      "saved": {
        "size": 3,
        "autoscaling": {
          "cpu": "24",
          "memory": "1000Gi"
        }
      },
      "readyNodes": 3,
      "nodeLabels": {
        "kubernetes.io/os": "linux"
      },
      "phase": "Asleep",
      "size": 0,
      "kept": 1,
      "fluxHeld": true,
      "removed": {
        "e2-standard-4": 2
      },
      "cordoned": [
        "node-a",
        "node-b"
      ]
    }
