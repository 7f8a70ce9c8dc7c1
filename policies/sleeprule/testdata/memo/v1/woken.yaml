# A Deployment between the two writes of its wake.
apiVersion: apps/v1
kind: Deployment
metadata:
  annotations:
    turndown.kubecost.com/memo: '{"version":1,"taken":[{"manager":"kustomize-controller","field":"/spec/replicas"}]}'
  managedFields:
    - {manager: kustomize-controller, operation: Apply, apiVersion: apps/v1, fieldsV1: {"f:spec": {"f:selector": {}}}}
    - {manager: turndown, operation: Update, apiVersion: apps/v1, fieldsV1: {"f:spec": {"f:replicas": {}}}}
spec: {replicas: 3}
