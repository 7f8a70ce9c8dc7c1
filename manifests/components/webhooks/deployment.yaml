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
            - {name: TURNDOWN_WEBHOOK_ADDR, value: ":9292"}
          ports:
            - {name: webhook, containerPort: 9292}
