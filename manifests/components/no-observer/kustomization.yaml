# Takes the observer out of on-demand, for a cluster that refuses hostPID. List it after that component.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target:
      labelSelector: app.kubernetes.io/component=observer
    patch: |
      $patch: delete
      apiVersion: v1
      kind: Any
      metadata: {name: any}
