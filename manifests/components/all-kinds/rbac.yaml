apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: turndown-all-kinds
  labels:
    app.kubernetes.io/name: turndown
rules:
  - apiGroups: [apps]
    resources: [daemonsets, replicasets]
    verbs: [get, list, watch, patch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, patch]
  - apiGroups: [monitoring.coreos.com]
    resources: [alertmanagers, prometheuses]
    verbs: [get, list, watch, patch]
  - apiGroups: [keda.sh]
    resources: [scaledjobs]
    verbs: [get, list, watch, patch]
  - apiGroups: [postgresql.cnpg.io]
    resources: [clusters]
    verbs: [get, list, watch, patch]
  - apiGroups: [acid.zalan.do]
    resources: [postgresqls]
    verbs: [get, list, watch, patch]
  - apiGroups: [kafka.strimzi.io]
    resources: [kafkabridges, kafkaconnects, kafkamirrormaker2s]
    verbs: [get, list, watch, patch]
  - apiGroups: [actions.github.com]
    resources: [autoscalingrunnersets]
    verbs: [get, list, watch, patch]
  - apiGroups: [argoproj.io]
    resources: [cronworkflows]
    verbs: [get, list, watch, patch]
  - apiGroups: [kibana.k8s.elastic.co]
    resources: [kibanas]
    verbs: [get, list, watch, patch]
  - apiGroups: [kubevirt.io]
    resources: [virtualmachines]
    verbs: [get, list, watch, patch]
  - apiGroups: [opentelemetry.io]
    resources: [opentelemetrycollectors]
    verbs: [get, list, watch, patch]
  - apiGroups: [zalando.org]
    resources: [stacks]
    verbs: [get, list, watch, patch]
  - apiGroups: [pxc.percona.com]
    resources: [perconaxtradbclusters]
    verbs: [get, list, watch, patch]
  - apiGroups: [psmdb.percona.com]
    resources: [perconaservermongodbs]
    verbs: [get, list, watch, patch]
  - apiGroups: [ps.percona.com]
    resources: [perconaservermysqls]
    verbs: [get, list, watch, patch]
  - apiGroups: [pgv2.percona.com]
    resources: [perconapgclusters]
    verbs: [get, list, watch, patch]
  # The restores, upgrades and backups that a sleep or a wake must not break into.
  - apiGroups: [postgresql.cnpg.io]
    resources: [scheduledbackups]
    verbs: [list, watch]
  - apiGroups: [pxc.percona.com]
    resources: [perconaxtradbclusterrestores]
    verbs: [list, watch]
  - apiGroups: [psmdb.percona.com]
    resources: [perconaservermongodbrestores]
    verbs: [list, watch]
  - apiGroups: [ps.percona.com]
    resources: [perconaservermysqlrestores]
    verbs: [list, watch]
  - apiGroups: [pgv2.percona.com]
    resources: [perconapgrestores, perconapgupgrades]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: turndown-all-kinds
  labels:
    app.kubernetes.io/name: turndown
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: turndown-all-kinds
subjects:
  - kind: ServiceAccount
    name: turndown
    namespace: turndown
