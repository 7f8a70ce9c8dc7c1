apiVersion: apps/v1
kind: Deployment
metadata:
  name: turndown
  namespace: turndown
spec:
  template:
    spec:
      containers:
        - name: turndown
          env:
            - {name: TURNDOWN_HTTP_ADDR, value: ":9731"}
            - {name: GOOGLE_APPLICATION_CREDENTIALS, value: /var/keys/service-key.json}
          ports:
            - {name: http-server, containerPort: 9731}
          volumeMounts:
            - {name: cluster-controller-keys, mountPath: /var/keys, readOnly: true}
      volumes:
        - name: cluster-controller-keys
          secret: {secretName: cluster-controller-service-key, optional: true}
