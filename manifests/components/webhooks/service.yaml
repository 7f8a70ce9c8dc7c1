apiVersion: v1
kind: Service
metadata:
  name: turndown-webhook
  namespace: turndown
  labels:
    app.kubernetes.io/name: turndown
spec:
  selector:
    app.kubernetes.io/name: turndown
  ports:
    - {name: http, port: 80, targetPort: webhook}
