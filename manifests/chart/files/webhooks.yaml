# Written by `make generate`. Do not edit.
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/name: turndown
  name: turndown-webhook
  namespace: turndown
spec:
  ports:
  - name: http
    port: 80
    targetPort: webhook
  selector:
    app.kubernetes.io/name: turndown
