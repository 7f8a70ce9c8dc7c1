package manifests

// The rights of the default job, from which `make generate` writes
// base/role.yaml. Every other right belongs in a component.

// Schedules, policies and overrides: applied from Git, pruned and reported on.
// +kubebuilder:rbac:groups=kubecost.com,resources=turndownschedules;turndownlocalschedules;turndownpolicies;turndownoverrides,verbs=get;list;watch;create;update;patch;delete
// +kubebuilder:rbac:groups=kubecost.com,resources=turndownschedules/status;turndownlocalschedules/status;turndownoverrides/status,verbs=patch

// What each team may know of the schedules and policies.
// +kubebuilder:rbac:groups=kubecost.com,resources=turndownsummaries,verbs=get;list;watch;create;update;delete

// The default kinds and their autoscalers. A CronJob's status is patched to skip a missed run.
// +kubebuilder:rbac:groups=apps,resources=deployments;statefulsets,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=batch,resources=cronjobs,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=batch,resources=cronjobs/status,verbs=patch
// +kubebuilder:rbac:groups=argoproj.io,resources=rollouts,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=autoscaling,resources=horizontalpodautoscalers,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=keda.sh,resources=scaledobjects,verbs=get;list;watch;patch

// What the cluster needs in order to wake, and so must stay up.
// +kubebuilder:rbac:groups="",resources=services,verbs=get;list;watch
// +kubebuilder:rbac:groups=networking.k8s.io,resources=ingresses,verbs=list;watch
// +kubebuilder:rbac:groups=apiregistration.k8s.io,resources=apiservices,verbs=get;list;watch
// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=mutatingwebhookconfigurations;validatingwebhookconfigurations;validatingadmissionpolicies,verbs=get;list;watch

// What runs, so that a sleep harms none of it.
// +kubebuilder:rbac:groups="",resources=pods;nodes;persistentvolumeclaims;persistentvolumes,verbs=list;watch
// +kubebuilder:rbac:groups=batch,resources=jobs,verbs=list;watch
// +kubebuilder:rbac:groups=policy,resources=poddisruptionbudgets,verbs=list;watch

// Why a pod is not ready: probes and mounts show only in Events.
// +kubebuilder:rbac:groups="",resources=events,verbs=list;watch

// The autoscalers' settings say why a node has stayed up.
// +kubebuilder:rbac:groups=karpenter.sh,resources=nodepools,verbs=list;watch
// +kubebuilder:rbac:groups="",resources=configmaps,resourceNames=cluster-autoscaler-status,verbs=list;watch

// Whether Flux would revert a sleeping workload, or would have pruned it.
// +kubebuilder:rbac:groups=kustomize.toolkit.fluxcd.io,resources=kustomizations,verbs=get;list
// +kubebuilder:rbac:groups=helm.toolkit.fluxcd.io,resources=helmreleases,verbs=get

// The Events of a cluster-scoped schedule land in the default namespace.
// +kubebuilder:rbac:groups="";events.k8s.io,resources=events,verbs=create;patch

// The other default --apply-kinds. CRDs and Namespaces are never pruned. With
// neither bind nor escalate, Git can grant only what the controller holds.
// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,verbs=get;list;watch;create;patch
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get;list;watch;create;patch
// +kubebuilder:rbac:groups="",resources=serviceaccounts,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=roles;rolebindings;clusterroles;clusterrolebindings,verbs=get;list;watch;create;patch;delete

// In its own namespace: its records, the leader's lease and the credentials of hooks.
// +kubebuilder:rbac:groups="",namespace=turndown,resources=configmaps,verbs=get;list;watch;create;update;patch;delete
// +kubebuilder:rbac:groups=coordination.k8s.io,namespace=turndown,resources=leases,verbs=get;create;update
// +kubebuilder:rbac:groups="",namespace=turndown,resources=secrets,verbs=get
