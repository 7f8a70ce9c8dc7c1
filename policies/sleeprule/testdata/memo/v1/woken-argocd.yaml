# A Deployment of Argo CD's between the two writes of its wake.
apiVersion: apps/v1
kind: Deployment
metadata:
  managedFields:
    - {manager: argocd-controller, operation: Apply, apiVersion: apps/v1, fieldsV1: {"f:spec": {"f:selector": {}}}}
    - {manager: turndown, operation: Update, apiVersion: apps/v1, fieldsV1: {"f:spec": {"f:replicas": {}}}}
    - manager: turndown
      operation: Update
      subresource: memo
      apiVersion: apps/v1
      fieldsV1:
        f:metadata:
          f:annotations:
            'f:{"version":1,"taken":[{"manager":"argocd-controller","apiVersion":"apps/v1","field":"/spec/replicas"}]}': {}
spec: {replicas: 3}
