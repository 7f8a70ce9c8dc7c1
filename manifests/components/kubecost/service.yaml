apiVersion: v1
kind: Service
metadata:
  name: kubecost-cluster-controller-service
  namespace: turndown
  labels:
    app.kubernetes.io/name: turndown
spec:
  selector:
    app.kubernetes.io/name: turndown
  ports:
    - {name: controller, port: 9731, targetPort: http-server}
