apiVersion: v1
kind: Namespace
metadata:
  name: dev-shop
---
apiVersion: v1
kind: Namespace
metadata:
  name: staging
