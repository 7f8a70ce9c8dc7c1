package sleeprule

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/policies/target"
)

// readParticulars adds what the table cannot say of a built-in kind. A policy's rule for the same kind gets none of it.
func (o *Object) readParticulars(whole content, metadata metav1.Object) {
	switch o.Kind {
	case virtualMachine:
		o.readVirtualMachine(whole)
	case collector:
		o.readCollector(whole.get("spec"))
	case perconaXtraDB, perconaMongoDB, perconaMySQL, perconaPostgres:
		o.readPerconaState(whole.get("status", "state").text())
		o.readPerconaVolumes(whole.get("spec"), metadata.GetFinalizers())
		o.readBackups(perconaBackups(o.Kind, whole.get("spec")), metadata.GetAnnotations())
	case zalandoCluster:
		o.readBackups(zalandoBackups(whole.get("spec")), metadata.GetAnnotations())
	case cnpgCluster:
		o.readBackups(nil, metadata.GetAnnotations())
	case prometheus, alertmanager:
		o.readMonitoringStorage(whole.get("spec", "storage"), metadata.GetAnnotations())
	case CronJob:
		o.Runs = readRuns(whole.get("spec"))
	case deployment:
		if o.IsPooler() {
			o.CannotSleep = "it is the connection pooler of a Zalando cluster, whose operator puts its size back"
		}
	case target.Service:
		o.readBalancer(whole, metadata)
	}
}

// readMonitoringStorage follows the Prometheus operator, which makes a claim only if storage is set and names nothing else.
func (o *Object) readMonitoringStorage(storage content, annotations map[string]string) {
	if (!storage.isObject() || storage.hasAny("emptyDir", "ephemeral")) && !EphemeralStorage.waivedIn(annotations) {
		o.LosesData = "its storage goes with its pods, so a sleep would delete its data: set spec.storage.volumeClaimTemplate, or " +
			EphemeralStorage.Waiver()
	}
}

// IsPooler reports whether a workload is the connection pooler of a Zalando cluster, which does not follow the cluster's size.
func (o *Object) IsPooler() bool {
	return o.Kind == deployment && o.Labels["application"] == "db-connection-pooler" && o.Labels["connection-pooler"] == o.Name
}

// operatorNames are how the names of operators' own workloads end.
var operatorNames = []string{"operator", "controller-manager", "cloudnative-pg", "argo-rollouts", "gha-rs-controller"}

// MayBeOperator guesses whether a workload runs an operator. Nothing says so for sure, and a wrong guess only changes an order.
func (o *Object) MayBeOperator() bool {
	names := []string{o.Name, o.Labels["app.kubernetes.io/name"], o.Labels["app.kubernetes.io/component"]}
	return (o.Kind == deployment || o.Kind == StatefulSet) && slices.ContainsFunc(names, func(name string) bool {
		return slices.ContainsFunc(operatorNames, func(end string) bool { return strings.HasSuffix(name, end) })
	})
}

// NeedsOperator reports whether an object's sleep and wake take effect only while an operator runs.
func (o *Object) NeedsOperator() bool { return strings.Contains(o.Kind.Group, ".") } // as a CRD's group does

func (o *Object) readVirtualMachine(whole content) {
	status, strategy := whole.get("status"), whole.at(runStrategy).text()
	state := status.get("printableStatus").text()
	halted := strategy == "Halted" || o.live(running).value == "false"
	// Its observedGeneration is that of the running instance, and lags until a restart.
	o.Pods = Pods{Reported: state != ""}
	if status.get("created").value() == "true" {
		o.Pods.Running = 1
	}
	// Under these strategies a guest that has shut down stays so, and a wake would start it.
	o.finished = o.Record == nil && state == "Stopped" && slices.Contains([]string{"RerunOnFailure", "Manual", "Once"}, strategy)
	idle := o.Record == nil && halted || o.finished
	o.Ready = idle || !status.isObject() || !halted && status.get("ready").value() == "true"
	if !o.Ready {
		o.Lacks = "it is " + cmp.Or(state, "not running")
	}
	if idle {
		return
	}
	if strategy == "Manual" || strategy == "Once" {
		o.CannotSleep = "its runStrategy is " + strategy + ", so a wake would not bring it back as it is: use Always or RerunOnFailure"
	}
	if name := transientDisk(whole.at(podTemplate).get("spec")); name != "" {
		o.LosesData = "what is written to its disk " + name + " lasts only until it stops, so a sleep would delete its data"
	}
}

// transientDisk names a writable volume that KubeVirt keeps in the machine's pod.
func transientDisk(spec content) string {
	readOnly := map[string]bool{}
	for disk := range spec.get("domain", "devices", "disks").items() {
		readOnly[disk.get("name").text()] = disk.get("cdrom").isObject() || disk.get("disk", "readonly").value() == "true"
	}
	for volume := range spec.get("volumes").items() {
		if name := volume.get("name").text(); !readOnly[name] && volume.hasAny("containerDisk", "ephemeral", "emptyDisk") {
			return name
		}
	}
	return ""
}

func (o *Object) readCollector(spec content) {
	switch mode := spec.get("mode").text(); {
	case mode == "daemonset" || mode == "sidecar":
		o.CannotSleep = "a collector in the mode " + mode + " has no size"
	case spec.get("autoscaler").hasAny("minReplicas", "maxReplicas") || spec.hasAny("maxReplicas"):
		o.CannotSleep = "it has an autoscaler, and its operator keeps it at minReplicas or more"
	}
}

// readPerconaState goes by the state, as a paused cluster has all of its zero pods ready.
func (o *Object) readPerconaState(state string) {
	if state == "" {
		return
	}
	o.Pods.Reported = true
	if state == "stopping" {
		o.Lingers = "it is still stopping"
	}
	pausedByOwner := o.Record == nil && o.live(perconaPause).value == "true"
	o.Ready = pausedByOwner || state == "ready" && !o.Pods.Stale
	if state != "ready" {
		o.Lacks = "its state is " + state
	}
}

func (o *Object) readPerconaVolumes(spec content, finalizers []string) {
	servers := slices.AppendSeq([]content{spec.get("pxc"), spec.get("mysql")}, spec.get("replsets").items())
	if spec.get("sharding", "enabled").value() == "true" {
		servers = append(servers, spec.get("sharding", "configsvrReplSet"))
	}
	if slices.ContainsFunc(servers, func(server content) bool { return server.get("volumeSpec").hasAny("emptyDir", "hostPath") }) {
		o.LosesData = "it keeps its data in an emptyDir or a hostPath, so a sleep could lose it"
	}
	// The other operators' finalizers act only when the cluster is deleted.
	if index := slices.IndexFunc(finalizers, func(name string) bool { return strings.HasSuffix(name, "delete-psmdb-pvc") }); index >= 0 {
		o.LosesData = "the finalizer " + finalizers[index] +
			" lets its operator delete the volumes of pods that are scaled away, so a sleep could delete its data"
	}
}

// RunByStack returns the Stack that sets a Deployment's size. Its owner reference is not marked as the controller's.
func (o *Object) RunByStack() (target.Ref, bool) {
	for _, owner := range o.Owners {
		if owner.Kind == stack && o.Owner == "" {
			return owner, true
		}
	}
	return target.Ref{}, false
}

// Controller returns the owner that Owner names.
func (o *Object) Controller() (target.Ref, bool) {
	kindName, name, _ := strings.Cut(o.Owner, "/")
	for _, owner := range o.Owners {
		if owner.Kind.Kind == kindName && owner.Name == name {
			return owner, true
		}
	}
	return target.Ref{}, false
}

// Wrapper returns the object that an owner may have been made for.
// Percona's operator runs PostgreSQL through a PostgresCluster of the same name.
func Wrapper(owner target.Ref) (target.Ref, bool) {
	return target.Ref{Kind: perconaPostgres, Namespace: owner.Namespace, Name: owner.Name}, owner.Kind.Kind == "PostgresCluster"
}
