# A company's development cluster, less its nodes and Deployments.
apiVersion: v1
kind: Namespace
metadata: {name: dev-shop, labels: {team: shop}}
---
apiVersion: v1
kind: Namespace
metadata: {name: dev-payments, labels: {team: payments}}
---
apiVersion: v1
kind: Namespace
metadata: {name: data, labels: {team: platform, environment: staging}}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop-prod, labels: {team: shop}}
---
apiVersion: v1
kind: Namespace
metadata: {name: monitoring}
---
apiVersion: v1
kind: Namespace
metadata: {name: tools}
---
apiVersion: v1
kind: Service
metadata: {name: checkout, namespace: dev-payments}
spec: {ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: postgres, namespace: data}
spec: {ports: [{port: 5432}]}
---
apiVersion: v1
kind: Service
metadata: {name: queue, namespace: data}
spec: {ports: [{port: 5672}]}
---
apiVersion: v1
kind: Service
metadata: {name: vault, namespace: data}
spec: {ports: [{port: 8200}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: checkout, namespace: dev-payments}
data:
  settings.yaml: |
    # vault.data is no longer used
    broker: amqp://checkout:hunter2@queue.data.svc.cluster.local:5672
---
apiVersion: v1
kind: Secret
metadata: {name: checkout, namespace: dev-payments}
stringData: {VAULT: "https://vault.data:8200"}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: backup, namespace: dev-shop}
spec:
  schedule: 0 2 * * *
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers: [{name: backup, image: backup, args: ["--host=postgres.data", "--password=hunter2"]}]
