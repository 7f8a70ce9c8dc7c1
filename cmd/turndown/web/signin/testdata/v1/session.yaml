# For the cookie TOKEN, at https://page.test with the client secret "secret".
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  namespace: turndown
  name: turndown-session-f98103e9217f099208569d295c1b276f
  labels:
    turndown.kubecost.com/session-of: 49915e0d7d4b402e3017d010bc1c0e83
  annotations:
    turndown.kubecost.com/version: "1"
    turndown.kubecost.com/session: BbIXUUZ_8Jdx7i8tnzD4AlmXviZKXwnQGWAfoa04vkarYuXu8BUdVEKtrHMfXASbAod-fbgmW2S_n9Dv7NdxjA7r9Z5fOygzf_Qr4U3bim615YgBGhO0JY6e7oG_cDG3ILiIzul0sEF2
spec:
  acquireTime: "2000-01-01T00:00:00.000000Z"
  leaseDurationSeconds: 28800
