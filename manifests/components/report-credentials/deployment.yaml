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
            - {name: TURNDOWN_REPORT_AUTH_DIR, value: /etc/turndown/report}
          volumeMounts:
            - {name: report, mountPath: /etc/turndown/report, readOnly: true}
      volumes:
        - name: report
          secret: {secretName: turndown-report, optional: true}
