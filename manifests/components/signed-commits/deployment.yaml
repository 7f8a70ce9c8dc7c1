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
            - {name: TURNDOWN_GIT_VERIFY_DIR, value: /etc/turndown/signers}
          volumeMounts:
            - {name: signers, mountPath: /etc/turndown/signers, readOnly: true}
      volumes:
        - name: signers
          secret: {secretName: turndown-signers, optional: true}
