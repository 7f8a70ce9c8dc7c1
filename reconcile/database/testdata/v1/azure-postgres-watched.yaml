apiVersion: v1
kind: ConfigMap
metadata:
  name: turndown-database-azure-postgres-azure-postgres-fixture-00000000-0000-0000-0000-000000000000-demo-02e58dee
  namespace: turndown
  labels:
    turndown.kubecost.com/record: database
  finalizers:
    - turndown.kubecost.com/database
data:
  database.json: |
    {
      "version": 1,
      "name": "azure-postgres-fixture",
      "provider": "azure-postgres",
      "location": "00000000-0000-0000-0000-000000000000/demo",
      "resource": "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/demo/providers/Microsoft.DBforPostgreSQL/flexibleServers/azure-postgres-fixture",
      "classes": {
        "db.small": 1
      },
      "phase": "Awake",
      "restartsAt": "2027-01-11T20:00:03Z",
      "watchUntil": "2027-01-05T08:40:00Z"
    }
