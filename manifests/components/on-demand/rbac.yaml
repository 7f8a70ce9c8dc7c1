apiVersion: v1
kind: ServiceAccount
metadata:
  name: turndown-waker
  namespace: turndown-waker
  labels:
    app.kubernetes.io/name: turndown
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: turndown-waker
  labels:
    app.kubernetes.io/name: turndown
rules:
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: turndown-waker
  labels:
    app.kubernetes.io/name: turndown
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: turndown-waker
subjects:
  - kind: ServiceAccount
    name: turndown-waker
    namespace: turndown-waker
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: turndown-waker
  namespace: turndown-waker
  labels:
    app.kubernetes.io/name: turndown
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: turndown-waker
  namespace: turndown-waker
  labels:
    app.kubernetes.io/name: turndown
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: turndown-waker
subjects:
  - kind: ServiceAccount
    name: turndown-waker
    namespace: turndown-waker
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: turndown-on-demand
  labels:
    app.kubernetes.io/name: turndown
rules:
  # Whoever writes EndpointSlices can steer any Service, which is why this is a component.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch, create, update, delete]
  # OpenShift asks for this before a slice may hold a pod's address. Other clusters ignore it.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices/restricted]
    verbs: [create]
  # What may keep callers from the waker, or the waker from the pods.
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list, watch]
  - apiGroups: [policy.networking.k8s.io]
    resources: [adminnetworkpolicies, baselineadminnetworkpolicies, clusternetworkpolicies]
    verbs: [list, watch]
  - apiGroups: [cilium.io]
    resources: [ciliumnetworkpolicies, ciliumclusterwidenetworkpolicies]
    verbs: [list, watch]
  - apiGroups: [crd.projectcalico.org]
    resources: [networkpolicies, globalnetworkpolicies]
    verbs: [list, watch]
  # Which front end leads to a Service, since some ignore the waker's slice.
  - apiGroups: [networking.k8s.io]
    resources: [ingressclasses]
    verbs: [list, watch]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [httproutes]
    verbs: [list, watch]
  - apiGroups: [elbv2.k8s.aws, eks.amazonaws.com]
    resources: [targetgroupbindings]
    verbs: [list, watch]
  - apiGroups: [networking.istio.io]
    resources: [destinationrules]
    verbs: [list, watch]
  - apiGroups: [route.openshift.io]
    resources: [routes]
    verbs: [list, watch]
  - apiGroups: [k8s.nginx.org]
    resources: [virtualservers]
    verbs: [list, watch]
  - apiGroups: [traefik.io]
    resources: [ingressroutes]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: turndown-on-demand
  labels:
    app.kubernetes.io/name: turndown
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: turndown-on-demand
subjects:
  - kind: ServiceAccount
    name: turndown
    namespace: turndown
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: turndown-on-demand
  namespace: turndown-waker
  labels:
    app.kubernetes.io/name: turndown
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: turndown-on-demand
  namespace: turndown-waker
  labels:
    app.kubernetes.io/name: turndown
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: turndown-on-demand
subjects:
  - kind: ServiceAccount
    name: turndown
    namespace: turndown
