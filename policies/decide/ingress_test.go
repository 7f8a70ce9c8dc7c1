package decide

import (
	"os"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

func TestTheIngressControllerStaysAwakeWhileAScheduleHasOnDemand(t *testing.T) {
	night, proxy := time.Date(2027, time.January, 4, 22, 0, 0, 0, time.UTC), deployment("dev")
	proxy.PodLabels = labels.Set{"gateway.networking.k8s.io/gateway-name": "public"}
	plain := cfg(t, "schedules: ["+nights("a", "workloads: {namespaces: [dev]}")+"]")
	if verdict := plain.Workload(proxy, night); !verdict.Asleep {
		t.Errorf("without onDemand: %s", verdict.Message)
	}

	in := plain.Inputs
	previews := decode[v1alpha1.TurndownSchedule](t, "{metadata: {name: b}, spec: {onDemand: {}, workloads: {namespaces: [pr-*]}}}")
	in.Schedules = append(in.Schedules, previews)
	onDemand := plain.Next(in)
	if onDemand.NamespaceConfigKey("dev") == plain.NamespaceConfigKey("dev") {
		t.Error("the verdicts from before are kept")
	}
	summary := &v1alpha1.TurndownSummary{Inputs: onDemand.Narrow("dev", night)}
	summary.Namespace = "dev"
	stored, err := os.ReadFile("testdata/v1/summary-on-demand.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for who, w := range map[string]*Config{
		"the controller": onDemand, "the team": NewConfig(InputsOf(summary)),
		"a stored summary": NewConfig(InputsOf(decode[v1alpha1.TurndownSummary](t, string(stored)))),
	} {
		if verdict := w.Workload(proxy, night); verdict.Reason != ReasonBackend || !w.Workload(deployment("dev"), night).Asleep {
			t.Errorf("for %s: %s", who, verdict.Message)
		}
	}
}
