package target

import (
	"testing"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestWhichWorkloadsAServiceSelects(t *testing.T) {
	const podName, rolloutHash = "statefulset.kubernetes.io/pod-name=", "rollouts-pod-template-hash=5f"
	for _, test := range []struct {
		kind, selector string
		want           bool
	}{
		{"StatefulSet.apps", "app=db", true},
		{"StatefulSet.apps", "app=db,tier=web", false},
		{"StatefulSet.apps", "app=db,role=primary", false},
		{"StatefulSet.apps", "", false},
		{"StatefulSet.apps", podName + "db-10", true},
		{"StatefulSet.apps", podName + "db-other-0", false},
		{"StatefulSet.apps", "app=db," + podName + "other-0", false},
		{"StatefulSet.apps", "app=db,apps.kubernetes.io/pod-index=0", true},
		{"StatefulSet.apps", "app=web,apps.kubernetes.io/pod-index=0", false},
		{"Deployment.apps", podName + "db-0", false},
		{"Deployment.apps", "app=db,pod-template-hash=5f", true},
		{"Deployment.apps", "app=db,topology.kubernetes.io/zone=a", true},
		{"Deployment.apps", "app=db," + rolloutHash, true},
		{"Deployment.apps", rolloutHash, false},
		{"Rollout.argoproj.io", rolloutHash, true},
		{"DaemonSet.apps", "controller-revision-hash=5f", true},
		{"Job.batch", "job-name=db", true},
		{"CronJob.batch", "batch.kubernetes.io/job-name=db-29981234", true},
		{"CronJob.batch", "job-name=web", false},
		{"Cluster.postgresql.cnpg.io", "cnpg.io/cluster=db,role=primary", true},
		{"Cluster.postgresql.cnpg.io", "cnpg.io/cluster=other", false},
	} {
		db := &Object{Ref: Ref{schema.ParseGroupKind(test.kind), "dev", "db"}, PodLabels: labels.Set{"app": "db", "tier": "data"}}
		if db.Kind.Kind == "Cluster" {
			db.Operated, db.PodLabels = true, nil
		}
		selector, err := labels.ConvertSelectorToLabelsMap(test.selector)
		if got := Selects(selector, db); got != test.want || err != nil {
			t.Errorf("%s under %q gives %t, %v", test.kind, test.selector, got, err)
		}
		protections := Protections{Backends: []Backend{{Namespace: "dev", Selector: selector, Serves: "APIService/v1"}}}
		if got := protections.Serves(db) != ""; got != test.want {
			t.Errorf("%s under a backend with %q is protected: %t", test.kind, test.selector, got)
		}
	}
}
