package sleeprule

import "k8s.io/apimachinery/pkg/runtime/schema"

// CronJob is the kind that wakes last, and whose missed run can be skipped.
var CronJob = kind("batch", "CronJob")

// StatefulSet is the kind that shows whether an operator's sleep would delete volumes.
var StatefulSet = kind("apps", "StatefulSet")

var (
	deployment     = kind("apps", "Deployment")
	prometheus     = kind("monitoring.coreos.com", "Prometheus")
	alertmanager   = kind("monitoring.coreos.com", "Alertmanager")
	replicaSet     = kind("apps", "ReplicaSet")
	job            = kind("batch", "Job")
	rollout        = kind("argoproj.io", "Rollout")
	scaledObject   = kind("keda.sh", "ScaledObject")
	cnpgCluster    = kind("postgresql.cnpg.io", "Cluster")
	zalandoCluster = kind("acid.zalan.do", "postgresql")
)

const (
	podTemplate       Pointer = "/spec/template"
	nodeSelector      Pointer = "/spec/template/spec/nodeSelector"
	readyReplicas     Pointer = "/status/readyReplicas"
	availableReplicas Pointer = "/status/availableReplicas"
	claimsWhenScaled  Pointer = "/spec/persistentVolumeClaimRetentionPolicy/whenScaled"

	hibernation       = "cnpg.io/hibernation"
	hibernate   Value = `"on"`
)

var (
	replicas = []Field{{"/spec/replicas", Size, "1"}}
	suspend  = []Field{{"/spec/suspend", Fixed, "true"}}

	allReplicas = []Pointer{"/status/replicas", "/status/terminatingReplicas"}
)

var builtin = []*Rule{
	{Kind: deployment, Fields: replicas, Pods: podTemplate, RunningPods: allReplicas, ReadyPods: readyReplicas},
	{
		Kind: StatefulSet, Fields: replicas, Pods: podTemplate, RunningPods: allReplicas, ReadyPods: readyReplicas,
		DeletesVolumes: claimsWhenScaled,
	},
	{Kind: replicaSet, Fields: replicas, Pods: podTemplate, RunningPods: allReplicas, ReadyPods: readyReplicas},
	{
		Kind:   kind("apps", "DaemonSet"),
		Fields: []Field{{nodeSelector + pointerTo("turndown.kubecost.com/asleep"), Fixed, `"true"`}}, Atomic: nodeSelector,
		Pods: podTemplate, ReadyPods: "/status/numberReady", WantedPods: "/status/desiredNumberScheduled",
		RunningPods: []Pointer{"/status/currentNumberScheduled", "/status/numberMisscheduled"},
	},
	{Kind: CronJob, Fields: suspend, Pods: "/spec/jobTemplate/spec/template"},
	{Kind: job, Fields: suspend, Pods: podTemplate, RunningPods: []Pointer{"/status/active", "/status/terminating"}},
	{
		Kind:   kind("autoscaling", "HorizontalPodAutoscaler"),
		Fields: []Field{{"/spec/minReplicas", Size, "1"}, {"/spec/maxReplicas", Size, "1"}},
		Target: "/spec/scaleTargetRef", Follows: true, IdleAtZero: true,
	},
	{
		Kind: rollout, Fields: replicas, Pods: podTemplate, RunningPods: allReplicas, ReadyPods: readyReplicas,
		Target: "/spec/workloadRef", TakesOver: true,
	},
	{
		Kind:   scaledObject,
		Fields: []Field{{Path: annotation("autoscaling.keda.sh/paused-replicas"), Mode: SizeText}},
		Target: "/spec/scaleTargetRef", Follows: true, TakesOver: true,
	},
	{Kind: kind("keda.sh", "ScaledJob"), Fields: []Field{{annotation("autoscaling.keda.sh/paused"), Fixed, `"true"`}}},
	{
		Kind: prometheus, Fields: replicas, Operated: true,
		RunningPods: allReplicas, ReadyPods: availableReplicas, DeletesVolumes: claimsWhenScaled,
	},
	{
		Kind: alertmanager, Fields: replicas, Operated: true,
		RunningPods: allReplicas, ReadyPods: availableReplicas, DeletesVolumes: claimsWhenScaled,
	},
	{
		Kind: cnpgCluster, Fields: []Field{{annotation(hibernation), Fixed, hibernate}}, Operated: true,
		ReadyPods: "/status/readyInstances", WantedPods: "/spec/instances", Companions: []*Rule{cnpgBackups},
	},
	{
		Kind: zalandoCluster, Fields: []Field{{"/spec/numberOfInstances", Size, "1"}}, Operated: true,
		Hint: "see whether the operator runs, and whether its min_instances allows this size",
	},
	{Kind: kind("kafka.strimzi.io", "KafkaConnect"), Fields: []Field{{"/spec/replicas", Size, "3"}}, Operated: true, RunningPods: allReplicas},
	{
		Kind: kind("kafka.strimzi.io", "KafkaMirrorMaker2"), Fields: []Field{{"/spec/replicas", Size, "3"}},
		Operated: true, RunningPods: allReplicas,
	},
	{Kind: kind("kafka.strimzi.io", "KafkaBridge"), Fields: replicas, Operated: true, RunningPods: allReplicas},
	{Kind: kind("actions.github.com", "AutoscalingRunnerSet"), Fields: []Field{{"/spec/minRunners", Size, "0"}}, Pods: podTemplate},
}

func kind(group, name string) schema.GroupKind { return schema.GroupKind{Group: group, Kind: name} }

// Builtin returns the table of kinds. Callers must not change it.
func Builtin() []*Rule { return builtin }

// Find returns the rule for a kind, or nil.
func Find(rules []*Rule, kind schema.GroupKind) *Rule {
	for _, rule := range rules {
		if rule.Kind == kind {
			return rule
		}
	}
	return nil
}
