apiVersion: v2
name: turndown
description: Puts Kubernetes workloads and node pools to sleep on a schedule kept in Git, and wakes them on time.
type: application
version: 0.1.0
appVersion: dev
kubeVersion: ">=1.30.0-0"
keywords: [gitops, finops, scale-to-zero]
