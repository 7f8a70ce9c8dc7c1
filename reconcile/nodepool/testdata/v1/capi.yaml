apiVersion: v1
kind: ConfigMap
metadata:
  name: turndown-pool-capi-fixture-f16d05ec
  namespace: turndown
  labels:
    turndown.kubecost.com/record: pool
  finalizers:
    - turndown.kubecost.com/pool
data:
  pool.json: |
    {
      "version": 1,
      "provider": "capi",
      "pool": "fixture",
      "saved": {
        "size": 3,
        "autoscaling": {
          "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size": "6",
          "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size": "2"
        }
      },
      "readyNodes": 3,
      "nodeLabels": {
        "kubernetes.io/os": "linux"
      },
      "phase": "Asleep",
      "size": 0,
      "fluxHeld": true,
      "removed": {
        "e2-standard-4": 3
      },
      "cordoned": [
        "node-a",
        "node-b"
      ]
    }
