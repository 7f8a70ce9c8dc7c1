package sleeprule

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/turndown-gitops/turndown/policies/target"
)

// CronWorkflow wakes last, as a CronJob does.
var CronWorkflow = kind("argoproj.io", "CronWorkflow")

var (
	virtualMachine  = kind("kubevirt.io", "VirtualMachine")
	collector       = kind("opentelemetry.io", "OpenTelemetryCollector")
	stack           = kind("zalando.org", "Stack")
	perconaXtraDB   = kind("pxc.percona.com", "PerconaXtraDBCluster")
	perconaMongoDB  = kind("psmdb.percona.com", "PerconaServerMongoDB")
	perconaMySQL    = kind("ps.percona.com", "PerconaServerMySQL")
	perconaPostgres = kind("pgv2.percona.com", "PerconaPGCluster")
)

const (
	perconaPause Pointer = "/spec/pause"
	runStrategy  Pointer = "/spec/runStrategy"
	running      Pointer = "/spec/running"
)

var paused = []Field{{perconaPause, Fixed, "true"}}

var optional = []*Rule{
	{Kind: CronWorkflow, Optional: true, Fields: suspend},
	{
		Kind: kind("kibana.k8s.elastic.co", "Kibana"), Optional: true, Operated: true, Fields: []Field{{"/spec/count", Size, "0"}},
		Pods: "/spec/podTemplate", RunningPods: []Pointer{"/status/count"}, ReadyPods: "/status/availableNodes",
	},
	// KubeVirt refuses an object that has both fields.
	{
		Kind: virtualMachine, Optional: true, Fields: []Field{{runStrategy, IfPresent, `"Halted"`}, {running, IfPresent, "false"}},
		Pods: podTemplate,
	},
	{
		Kind: collector, Optional: true, Operated: true, Partial: true, Fields: replicas,
		RunningPods: []Pointer{"/status/scale/replicas"}, DeletesVolumes: claimsWhenScaled,
	},
	{
		Kind: stack, Optional: true, Operated: true, Fields: replicas, Pods: "/spec/podTemplate", RunningPods: allReplicas,
		Hint: "see whether its controller runs, and whether prescaling or an autoscaler sets that size",
	},
	{
		Kind: perconaXtraDB, Optional: true, Operated: true, Fields: paused, ReadyPods: "/status/ready", WantedPods: "/status/size",
		Companions: []*Rule{xtraDBRestores}, Kept: xtraDBSizes,
	},
	{
		Kind: perconaMongoDB, Optional: true, Operated: true, Fields: paused, ReadyPods: "/status/ready", WantedPods: "/status/size",
		Companions: []*Rule{mongoDBRestores},
	},
	{
		Kind: perconaMySQL, Optional: true, Operated: true, Fields: paused,
		ReadyPods: "/status/mysql/ready", WantedPods: "/status/mysql/size", Companions: []*Rule{mySQLRestores},
	},
	{
		Kind: perconaPostgres, Optional: true, Operated: true, Fields: paused, ReadyPods: "/status/postgres/ready",
		WantedPods:  "/status/postgres/size",
		RunningPods: []Pointer{"/status/postgres/size", "/status/pgbouncer/size"},
		Companions:  []*Rule{postgresRestores, postgresUpgrades},
	},
	{Kind: target.Service, Optional: true, FullNameOnly: true, Fields: []Field{{serviceType, IfBalancer, clusterIP}}, Dropped: balancerFields},
}

// Optional returns the built-in rules that are in force only while a schedule
// names their kind, and that give way to a policy's. Callers must not change them.
func Optional() []*Rule { return optional }

// Dormant returns a copy of an optional rule that no schedule asks for. It wakes what sleeps, and no plain name selects it.
func (r *Rule) Dormant() *Rule {
	dormant := *r
	dormant.FullNameOnly = true
	return &dormant
}

// Refusal says why turndown has no rule for a kind, and will not guess one.
type Refusal struct {
	Kind schema.GroupKind
	Why  string
}

const (
	noKafka = "Strimzi cannot stop a cluster: it refuses zero controllers, " +
		"and a broker that is scaled away leaves the cluster and may lose its volume"
	noKnative = "a change to min-scale deploys a new Revision and looks up the image's tag again; " +
		"without min-scale, Knative scales to zero by itself"
)

var refusals = []Refusal{
	{
		kind("elasticsearch.k8s.elastic.co", "Elasticsearch"),
		"ECK cannot stop a cluster: it needs a master node, " +
			"and deletes the volume of each node that is scaled away under either volumeClaimDeletePolicy",
	},
	{kind("kafka.strimzi.io", "Kafka"), noKafka},
	{kind("kafka.strimzi.io", "KafkaNodePool"), noKafka},
	{
		kind("k8s.mariadb.com", "MariaDB"),
		"its operator cannot stop a server: zero replicas are refused or put back, and suspend leaves the pods running",
	},
	{kind("serving.knative.dev", "Service"), noKnative},
	{kind("serving.knative.dev", "Revision"), noKnative},
}

// Refused returns the first of the kinds that is known to have no safe way to pause.
func Refused(kinds target.Kinds) (Refusal, bool) {
	if index := slices.IndexFunc(refusals, func(r Refusal) bool { return kinds.Match(r.Kind) }); index >= 0 {
		return refusals[index], true
	}
	return Refusal{}, false
}

func (r Refusal) String() string { return r.Kind.String() + " has no safe way to pause, as " + r.Why }
