# Written by `make generate`. Do not edit.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: turndown
  name: turndown-all-kinds
rules:
- apiGroups:
  - apps
  resources:
  - daemonsets
  - replicasets
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - batch
  resources:
  - jobs
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - monitoring.coreos.com
  resources:
  - alertmanagers
  - prometheuses
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - keda.sh
  resources:
  - scaledjobs
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - postgresql.cnpg.io
  resources:
  - clusters
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - acid.zalan.do
  resources:
  - postgresqls
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - kafka.strimzi.io
  resources:
  - kafkabridges
  - kafkaconnects
  - kafkamirrormaker2s
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - actions.github.com
  resources:
  - autoscalingrunnersets
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - argoproj.io
  resources:
  - cronworkflows
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - kibana.k8s.elastic.co
  resources:
  - kibanas
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - kubevirt.io
  resources:
  - virtualmachines
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - opentelemetry.io
  resources:
  - opentelemetrycollectors
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - zalando.org
  resources:
  - stacks
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - pxc.percona.com
  resources:
  - perconaxtradbclusters
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - psmdb.percona.com
  resources:
  - perconaservermongodbs
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - ps.percona.com
  resources:
  - perconaservermysqls
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - pgv2.percona.com
  resources:
  - perconapgclusters
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - postgresql.cnpg.io
  resources:
  - scheduledbackups
  verbs:
  - list
  - watch
- apiGroups:
  - pxc.percona.com
  resources:
  - perconaxtradbclusterrestores
  verbs:
  - list
  - watch
- apiGroups:
  - psmdb.percona.com
  resources:
  - perconaservermongodbrestores
  verbs:
  - list
  - watch
- apiGroups:
  - ps.percona.com
  resources:
  - perconaservermysqlrestores
  verbs:
  - list
  - watch
- apiGroups:
  - pgv2.percona.com
  resources:
  - perconapgrestores
  - perconapgupgrades
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: turndown
  name: turndown-all-kinds
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: turndown-all-kinds
subjects:
- kind: ServiceAccount
  name: turndown
  namespace: turndown
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: turndown
    turndown.kubecost.com/aggregate-to-ui: "true"
  name: turndown-ui-all-kinds
rules:
- apiGroups:
  - apps
  resources:
  - daemonsets
  - replicasets
  verbs:
  - list
  - watch
- apiGroups:
  - batch
  resources:
  - jobs
  verbs:
  - list
  - watch
- apiGroups:
  - monitoring.coreos.com
  resources:
  - alertmanagers
  - prometheuses
  verbs:
  - list
  - watch
- apiGroups:
  - keda.sh
  resources:
  - scaledjobs
  verbs:
  - list
  - watch
- apiGroups:
  - postgresql.cnpg.io
  resources:
  - clusters
  verbs:
  - list
  - watch
- apiGroups:
  - acid.zalan.do
  resources:
  - postgresqls
  verbs:
  - list
  - watch
- apiGroups:
  - kafka.strimzi.io
  resources:
  - kafkabridges
  - kafkaconnects
  - kafkamirrormaker2s
  verbs:
  - list
  - watch
- apiGroups:
  - actions.github.com
  resources:
  - autoscalingrunnersets
  verbs:
  - list
  - watch
- apiGroups:
  - argoproj.io
  resources:
  - cronworkflows
  verbs:
  - list
  - watch
- apiGroups:
  - kibana.k8s.elastic.co
  resources:
  - kibanas
  verbs:
  - list
  - watch
- apiGroups:
  - kubevirt.io
  resources:
  - virtualmachines
  verbs:
  - list
  - watch
- apiGroups:
  - opentelemetry.io
  resources:
  - opentelemetrycollectors
  verbs:
  - list
  - watch
- apiGroups:
  - zalando.org
  resources:
  - stacks
  verbs:
  - list
  - watch
- apiGroups:
  - pxc.percona.com
  resources:
  - perconaxtradbclusters
  verbs:
  - list
  - watch
- apiGroups:
  - psmdb.percona.com
  resources:
  - perconaservermongodbs
  verbs:
  - list
  - watch
- apiGroups:
  - ps.percona.com
  resources:
  - perconaservermysqls
  verbs:
  - list
  - watch
- apiGroups:
  - pgv2.percona.com
  resources:
  - perconapgclusters
  verbs:
  - list
  - watch
- apiGroups:
  - postgresql.cnpg.io
  resources:
  - scheduledbackups
  verbs:
  - list
  - watch
- apiGroups:
  - pxc.percona.com
  resources:
  - perconaxtradbclusterrestores
  verbs:
  - list
  - watch
- apiGroups:
  - psmdb.percona.com
  resources:
  - perconaservermongodbrestores
  verbs:
  - list
  - watch
- apiGroups:
  - ps.percona.com
  resources:
  - perconaservermysqlrestores
  verbs:
  - list
  - watch
- apiGroups:
  - pgv2.percona.com
  resources:
  - perconapgrestores
  - perconapgupgrades
  verbs:
  - list
  - watch
