apiVersion: v1
kind: ServiceAccount
metadata:
  name: turndown-ui
  namespace: turndown
  labels:
    app.kubernetes.io/name: turndown
---
# The page changes no workload and reads no Secret.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: turndown-ui
  labels:
    app.kubernetes.io/name: turndown
rules:
  # It writes these for a user who has just been checked.
  - apiGroups: [kubecost.com]
    resources: [turndownoverrides]
    verbs: [list, watch, create, delete]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # Where to ask first about a user's access.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    verbs: [list, watch]
  # What the controller decides by. Leases say when a namespace under onDemand was last used.
  - apiGroups: [kubecost.com]
    resources: [turndownschedules, turndownlocalschedules, turndownpolicies, turndownsummaries]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [namespaces, services]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [list, watch]
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    verbs: [list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  - apiGroups: [keda.sh]
    resources: [scaledobjects]
    verbs: [list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations, validatingadmissionpolicies]
    verbs: [list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch]
  # A namespace's links.
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [list, watch]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [httproutes]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: turndown-ui
  labels:
    app.kubernetes.io/name: turndown
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: turndown-ui
subjects:
  - kind: ServiceAccount
    name: turndown-ui
    namespace: turndown
---
# Each sign-in is a Lease, so that a sign-out counts on every replica.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: turndown-ui
  namespace: turndown
  labels:
    app.kubernetes.io/name: turndown
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: turndown-ui
  namespace: turndown
  labels:
    app.kubernetes.io/name: turndown
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: turndown-ui
subjects:
  - kind: ServiceAccount
    name: turndown-ui
    namespace: turndown
---
# To show more kinds, give this label to a ClusterRole that lists and watches them, as the component all-kinds does.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: turndown-ui-kinds
  labels:
    app.kubernetes.io/name: turndown
aggregationRule:
  clusterRoleSelectors:
    - matchLabels:
        turndown.kubecost.com/aggregate-to-ui: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: turndown-ui-kinds
  labels:
    app.kubernetes.io/name: turndown
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: turndown-ui-kinds
subjects:
  - kind: ServiceAccount
    name: turndown-ui
    namespace: turndown
---
# Bound to nobody. In a namespace, it lets someone who lacks edit see that namespace on the page, and wake it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: turndown-ui-user
  labels:
    app.kubernetes.io/name: turndown
rules:
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list]
  - apiGroups: [kubecost.com]
    resources: [turndownoverrides]
    verbs: [create]
---
# Bound to nobody. It shows every team's savings on the page. No such resource is served, so it gives nothing in the cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: turndown-ui-finance
  labels:
    app.kubernetes.io/name: turndown
rules:
  - apiGroups: [kubecost.com]
    resources: [turndownsavings]
    verbs: [list]
