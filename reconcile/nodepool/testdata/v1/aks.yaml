apiVersion: v1
kind: ConfigMap
metadata:
  name: turndown-pool-aks-fixture-f16d05ec
  namespace: turndown
  labels:
    turndown.kubecost.com/record: pool
  finalizers:
    - turndown.kubecost.com/pool
data:
  pool.json: |
    {
      "version": 1,
      "provider": "aks",
      "cluster": "/subscriptions/00000000-0000-0000-0000-000000000000/resourcegroups/demo/providers/microsoft.containerservice/managedclusters/dev",
      "pool": "fixture",
      "saved": {
        "size": 3,
        "bounds": {
          "min": 2,
          "max": 6
        }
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
