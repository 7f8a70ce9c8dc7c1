# Adds the waker and the observer, for schedules with onDemand. Each has a namespace of its own,
# so a kustomization that sets `namespace` must add this component in a layer above.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - namespace.yaml
  - rbac.yaml
  - waker.yaml
  - observer.yaml
# No request wakes anything while there is no controller, so one stands by.
replicas:
  - {name: turndown, count: 2}
