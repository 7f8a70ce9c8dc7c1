# The defaults render the same objects as manifests/base, and each `enabled`
# adds what the kustomize component of that name adds.

image:
  # Push the image to a registry that the cluster can pull from, with make push-image or the Dockerfile.
  repository: turndown
  # Default: the chart's appVersion.
  tag: ""
  # Pins the image, such as sha256:… It is used instead of the tag.
  digest: ""
  pullSecrets: []

# One leads, and the others stand by. Default: 1, and 2 with onDemand.
replicas: null

# This cluster's folder on the status branch. Default: default.
clusterName: ""

git:
  # Empty: Flux, Argo CD or kubectl delivers the schedules.
  url: ""
  # Defaults: main, the repository's root, 30s.
  branch: ""
  path: ""
  interval: ""
  # Lets a path with no manifests prune policies and all else, and not only schedules and overrides.
  allowEmpty: false
  # Credentials, under Flux's key names. While the Secret is missing, Git is read anonymously.
  secretName: turndown-git

report:
  # Defaults: git.url, turndown/status.
  url: ""
  branch: ""
  # False: nothing is pushed.
  enabled: true

# Pushes reports with credentials of their own.
reportCredentials:
  enabled: false
  secretName: turndown-report

# Applies only commits that are signed by a key in this Secret.
signedCommits:
  enabled: false
  secretName: turndown-signers

# Receives push webhooks, at the Service turndown-webhook.
webhooks:
  enabled: false

# Rights for DaemonSets, Jobs and the operators' kinds.
allKinds:
  enabled: false

# The right to release the load balancers of a schedule that names Service/LoadBalancer.
loadBalancers:
  enabled: false

# Lets the config repo deliver applications as well as schedules.
applyWorkloads:
  enabled: false

# Rights to cordon and drain nodes, and to resize Karpenter and Cluster API pools.
nodePools:
  enabled: false
  # gke, eks, asg or aks, with the provider's full name for the cluster.
  cloud: ""
  cluster: ""

# The waker, for schedules with onDemand. It runs in the namespace turndown-waker, which needs
# its own copy of any image.pullSecrets. It shares image, nodeSelector, tolerations and priorityClassName.
onDemand:
  enabled: false
  replicas: 2
  # Flags of `turndown waker`, such as --hold-timeout=50s.
  args: []
  podLabels: {}
  podAnnotations: {}
  affinity: {}
  resources:
    requests: {cpu: 100m, memory: 64Mi}
    limits: {memory: 512Mi}
  # Sees open connections, from every Linux node. It runs in the namespace turndown-observer, which
  # needs its own copy of any image.pullSecrets too. It shares image and priorityClassName.
  observer:
    # False, for a cluster that refuses hostPID.
    enabled: true
    podLabels: {}
    podAnnotations: {}
    affinity: {}
    resources:
      requests: {cpu: 10m, memory: 32Mi}
      limits: {memory: 256Mi}

# The web page, at the Service turndown-ui. It shares image, clusterName, nodeSelector, tolerations and priorityClassName.
ui:
  enabled: false
  replicas: 1
  # Where browsers reach it. Warnings of a sleep then link to it.
  publicURL: ""
  # The client secret goes in the Secret turndown-ui, under the key clientSecret.
  oidc:
    issuer: ""
    clientID: ""
  # In place of oidc: a container that signs people in, with a port named http, and that passes them on to 127.0.0.1:8787.
  proxy: {}
  # Reads the status branch, with read-only credentials from the Secret turndown-ui-git.
  savings: false
  # Any flag of `turndown ui` is a variable: --oidc-groups-prefix is TURNDOWN_OIDC_GROUPS_PREFIX.
  env: {}
  podAnnotations: {}
  resources:
    requests: {cpu: 20m, memory: 96Mi}
    limits: {memory: 2Gi}

# Stands in for Kubecost's cluster controller.
kubecost:
  enabled: false

# A PodMonitor, a PrometheusRule and a ConfigMap for Grafana's sidecar.
monitoring:
  enabled: false
  # Whatever your Prometheus selects by, such as {release: kube-prometheus-stack}.
  labels: {}

networkPolicy:
  enabled: false

crds:
  # They are upgraded with the release and outlive it, and so do the schedules.
  install: true

# Before an uninstall, stop the controller and wake everything.
restoreOnUninstall: true

serviceAccount:
  # For a cloud's workload identity.
  annotations: {}

# Any flag of `turndown run` is a variable: --log-level is TURNDOWN_LOG_LEVEL. These win over the values above.
env: {}
extraVolumes: []
extraVolumeMounts: []

resources:
  requests: {cpu: 20m, memory: 96Mi}
  limits: {memory: 2Gi}

podLabels: {}
podAnnotations: {}
# Nothing wakes while the controller is Pending, so no workload may preempt it.
priorityClassName: system-cluster-critical
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
