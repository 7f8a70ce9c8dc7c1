package hazard_test

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/hazard"
	"github.com/turndown-gitops/turndown/policies/proposal"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
)

const (
	cronJob    = "apiVersion: batch/v1, kind: CronJob, "
	deployment = "apiVersion: apps/v1, kind: Deployment, "
	postgres   = "apiVersion: postgresql.cnpg.io/v1, kind: Cluster, metadata: {name: db, namespace: dev}"
	web, db    = deployment + "metadata: {name: web, namespace: dev}", deployment + "metadata: {name: db, namespace: dev-data}"
)

func TestHazards(t *testing.T) {
	job := func(name, spec string) string {
		return cronJob + "metadata: {name: " + name + ", namespace: dev}, spec: {" + spec + "}"
	}
	call := []decide.Call{{Caller: "Deployment/dev/web", Service: "Service/dev-data/db"}}
	jobCall := []decide.Call{{Caller: "CronJob/dev/report", Service: "Service/dev-data/db"}}
	for name, test := range map[string]struct {
		objects []string
		spec    string
		calls   []decide.Call
		want    string
	}{
		"a job at night":      {objects: []string{job("report", "schedule: 0 2 * * *")}, want: "RunsAtNight"},
		"a job at weekends":   {objects: []string{job("report", "schedule: '*/5 * * * 6'")}, want: "RunsAtNight"},
		"a job each month":    {objects: []string{job("report", "schedule: '@monthly'")}, want: "RunsAtNight"},
		"a job each minute":   {objects: []string{job("report", "schedule: '* * * * *'")}},
		"by day in its zone":  {objects: []string{job("report", "schedule: 0 2 * * *, timeZone: America/Los_Angeles")}},
		"a suspended job":     {objects: []string{job("report", "schedule: 0 2 * * *, suspend: true")}},
		"a job that is kept":  {objects: []string{job("report", "schedule: 0 2 * * *")}, spec: "keepAwake: [{from: '01:45', until: '03:00'}]"},
		"a backup at noon":    {objects: []string{job("db-backup", "schedule: 0 12 * * *")}, want: "BackupInSleep"},
		"a backup tool":       {objects: []string{job("restic", "schedule: 0 */6 * * *")}, want: "BackupInSleep"},
		"one on working days": {objects: []string{job("db-backup", "schedule: 0 12 * * 1-5")}},
		"an operator's backup": {
			objects: []string{postgres, "apiVersion: postgresql.cnpg.io/v1, kind: ScheduledBackup, metadata: {name: daily, namespace: dev}, " +
				"spec: {cluster: {name: db}, schedule: 0 0 12 * * *}"},
			spec: "workloads: {namespaces: [dev], kinds: [Cluster.postgresql.cnpg.io]}", want: "BackupInSleep",
		},
		"an operator's kind": {objects: []string{postgres}, want: "KindNotSelected"},
		"an unknown owner": {
			objects: []string{deployment + "metadata: {name: a, namespace: dev, ownerReferences: [{apiVersion: a.io/v1, kind: App, name: a, controller: true}]}"},
			want:    "CannotSleep",
		},
		"volumes that go": {
			objects: []string{"apiVersion: apps/v1, kind: StatefulSet, metadata: {name: a, namespace: dev}, spec: {persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}"},
			want:    "DeletesVolumes",
		},
		"monitoring":          {objects: []string{deployment + "metadata: {name: shop-grafana, namespace: dev}"}, want: "Monitoring"},
		"excluded monitoring": {objects: []string{deployment + "metadata: {name: grafana, namespace: dev, labels: {turndown.kubecost.com/exclude: 'true'}}"}},
		"an ingress":          {objects: []string{deployment + "metadata: {name: edge, namespace: dev, labels: {app.kubernetes.io/name: traefik}}"}, want: "Ingress"},
		"another tool": {
			objects: []string{deployment + "metadata: {name: a, namespace: ops}, spec: {template: {spec: {containers: [{image: py-kube-downscaler}]}}}"},
			want:    "OtherTool",
		},
		"a call with no need": {objects: []string{web, db}, calls: call, want: "NeedNotDeclared"},
		"a call with a need":  {objects: []string{web, db}, calls: call, spec: "needs: [{namespace: dev-data}]"},
		"a caller that stays": {objects: []string{web, db}, calls: call, spec: "workloads: {namespaces: [dev-data]}", want: "CalledWhileAsleep"},
		"a job that calls by day": {
			objects: []string{job("report", "schedule: 0 12 * * 1-5"), db}, calls: jobCall, spec: "workloads: {namespaces: [dev-data]}",
		},
		"a job that calls at night": {
			objects: []string{job("report", "schedule: 0 2 * * 1-5"), db}, calls: jobCall, spec: "workloads: {namespaces: [dev-data]}", want: "CalledWhileAsleep",
		},
		"a callee that stays": {objects: []string{web, db}, calls: call, spec: "workloads: {namespaces: [dev]}"},
	} {
		g, schedule := NewWithT(t), proposal.NewSchedule("nights", "UTC")
		schedule.Spec.Windows, schedule.Spec.Workloads.Namespaces = []v1alpha1.Window{proposal.UsualWindow}, []string{"dev*"}
		g.Expect(yaml.Unmarshal([]byte(test.spec), &schedule.Spec)).To(Succeed())
		cfg := decide.NewConfig(decide.Inputs{
			Schedules: []*v1alpha1.TurndownSchedule{schedule}, Namespaces: []target.Namespace{{Name: "dev"}, {Name: "dev-data"}, {Name: "ops"}},
		})
		var objects []*sleeprule.Object
		for _, text := range test.objects {
			var whole unstructured.Unstructured
			g.Expect(yaml.Unmarshal([]byte("{"+text+"}"), &whole)).To(Succeed())
			object, err := sleeprule.Read(sleeprule.Find(sleeprule.WithCompanions(cfg.Limits.Rules), whole.GroupVersionKind().GroupKind()), &whole)
			g.Expect(err).NotTo(HaveOccurred())
			objects = append(objects, object)
		}
		// A report must not change with the hour at which it is made.
		var first []hazard.Hazard
		for hour := 0; hour < 168; hour += 13 {
			found := hazard.Find(evaluate.EvaluateOnce(cfg, objects, time.Date(2027, 2, 1, hour, 0, 0, 0, time.UTC)), test.calls)
			if hour == 0 {
				first = found
			}
			g.Expect(found).To(Equal(first), name)
		}
		var reasons []string
		for _, found := range first {
			reasons = append(reasons, string(found.Reason))
		}
		g.Expect(strings.Join(reasons, " ")).To(Equal(test.want), name)
	}
}
