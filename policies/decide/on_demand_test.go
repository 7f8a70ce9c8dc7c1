package decide

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

func TestOnDemandIsValidated(t *testing.T) {
	for _, test := range []struct{ onDemand, cluster, local string }{
		{"{}", "", ""},
		{"{idleAfter: 1m}", "", "spec.onDemand.idleAfter"},
		{"{idleAfter: 0s}", "spec.onDemand.idleAfter", "spec.onDemand.idleAfter"},
		{"{idleAfter: soon}", "spec.onDemand.idleAfter", "spec.onDemand.idleAfter"},
		{"{wakeOn: []}", "spec.onDemand.wakeOn", "spec.onDemand.wakeOn"},
		{"{wakeOn: [request]}", "spec.onDemand.wakeOn[0]", "spec.onDemand.wakeOn[0]"},
		{"{wakeOn: [Deploy], confirm: true}", "spec.onDemand.confirm", "spec.onDemand.confirm"},
		{"{ignore: {paths: [healthz]}}", "spec.onDemand.ignore.paths[0]", "spec.onDemand.ignore.paths[0]"},
		{"{ignore: {userAgents: ['*']}}", "spec.onDemand.ignore.userAgents[0]", "spec.onDemand.ignore.userAgents[0]"},
		{"{activity: {}}", "spec.onDemand.activity", "spec.onDemand.activity"},
		{"{activity: {preset: traefik, query: up}}", "spec.onDemand.activity", "spec.onDemand.activity"},
		{"{activity: {preset: nginx}}", "spec.onDemand.activity.preset", "spec.onDemand.activity.preset"},
		{"{activity: {query: up}}", "", "spec.onDemand.activity.query"},
	} {
		cluster := decode[v1alpha1.TurndownSchedule](t, "spec: {workloads: {namespaces: [dev]}, onDemand: "+test.onDemand+"}")
		local := decode[v1alpha1.TurndownLocalSchedule](t, "{metadata: {namespace: dev}, spec: {onDemand: "+test.onDemand+"}}").AsSchedule()
		for source, want := range map[*v1alpha1.TurndownSchedule]string{cluster: test.cluster, local: test.local} {
			_, errs := CompileSchedule(source)
			if want == "" && len(errs) > 0 || want != "" && (len(errs) == 0 || errs[0].Field != want) {
				t.Errorf("%s (local: %t) has the errors %v, want one at %q", test.onDemand, source.IsLocal(), errs, want)
			}
		}
	}
}

func TestPrometheusURLIsValidated(t *testing.T) {
	for url, valid := range map[string]bool{"http://prometheus.monitoring:9090": true, "prometheus:9090": false, "https://me:hunter2@metrics.example.com": false} {
		_, errs := CompilePolicy(&v1alpha1.TurndownPolicy{Spec: v1alpha1.PolicySpec{PrometheusURL: url}})
		if (len(errs) == 0) != valid || strings.Contains(fmt.Sprint(errs), "hunter2") {
			t.Errorf("%s has the errors %v", url, errs)
		}
	}
}

func TestOnDemandWarnsOfWhatItWillNotDo(t *testing.T) {
	for _, test := range []struct{ schedule, policy, want string }{
		{"onDemand: {activity: {preset: istio}}, workloads: {namespaces: [dev]}", "", "until a policy has prometheusURL"},
		{"onDemand: {activity: {preset: istio}}, workloads: {namespaces: [dev]}", "prometheusURL: 'http://p'", ""},
		{"onDemand: {idleAfter: 2h}, workloads: {namespaces: [dev]}", "maxOverride: 1h", "cuts idleAfter to 1h"},
		{"onDemand: {}, workloads: {namespaces: [dev], kinds: [Service/LoadBalancer]}", "", "releases no load balancer"},
	} {
		w := NewConfig(Inputs{
			Schedules: []*v1alpha1.TurndownSchedule{decode[v1alpha1.TurndownSchedule](t, "spec: {"+test.schedule+"}")},
			Policies:  []*v1alpha1.TurndownPolicy{decode[v1alpha1.TurndownPolicy](t, "spec: {"+test.policy+"}")},
		})
		if conflicts := w.PolicyConflicts(w.Schedules[0], time.Now()); (len(conflicts) == 0) != (test.want == "") || !strings.Contains(fmt.Sprint(conflicts), test.want) {
			t.Errorf("%s under %q warns of %v, want %q", test.schedule, test.policy, conflicts, test.want)
		}
	}
}
