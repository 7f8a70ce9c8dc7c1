package validate

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/sync/render"
)

func local(namespace string, spec ...string) string {
	return object("LocalSchedule", "own, namespace: "+namespace, spec...)
}

func TestLocalWarnings(t *testing.T) {
	const (
		postgres = "needs: [{namespace: shared, selector: {matchLabels: {app: postgres}}}]"
		workload = "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, namespace: shared, labels: {app: %s}}}"
	)
	cluster, homeless := object("Schedule", "a", nights, "workloads: {namespaces: [dev, shared]}"), object("LocalSchedule", "own", nights)
	for name, test := range map[string]struct {
		content string
		want    []string
	}{
		"a team's repo":          {local("dev", nights, postgres), nil},
		"with no namespace":      {homeless, nil},
		"in the config repo":     {homeless + cluster, []string{"3 counts for nothing", "3 names no namespace"}},
		"over cluster hours":     {local("dev", nights) + cluster, nil},
		"out of reach":           {local("prod", nights) + cluster, []string{"3 no cluster schedule selects namespace prod"}},
		"not in the policy":      {local("qa", nights) + object("Policy", "p", "localSchedules: {namespaces: [dev]}"), []string{"3 no policy names namespace qa"}},
		"labels are not known":   {local("qa", nights) + object("Schedule", "a", nights, "workloads: {namespaceSelector: {matchLabels: {a: b}}}"), nil},
		"a dry run adds nothing": {cluster + object("Schedule", "b", nights, dev, "dryRun: true"), nil},
		"a need is met":          {local("dev", postgres) + cluster + fmt.Sprintf(workload, "postgres"), nil},
		"a need is not":          {local("dev", postgres) + cluster + fmt.Sprintf(workload, "postgresql"), []string{"5 matches none of the workloads"}},
		"a misspelt namespace":   {local("dev", "needs: [{namespace: sharde}]") + cluster, []string{"5 did you mean shared?"}},
		"a shared pool": {
			object("Schedule", "a", nights, "nodePools: [{name: p}]") + object("Schedule", "b", nights, "nodePools: [{name: p}]"),
			[]string{"13 stay up while a workload of either schedule is awake"},
		},
	} {
		t.Run(name, func(t *testing.T) { expect(t, test.content, test.want) })
	}
	NewWithT(t).Expect(findings(t, local("dev", nights)+object("LocalSchedule", "b, namespace: dev", nights))).To(ConsistOf(ContainSubstring("overlaps with dev/b")))
}

func TestInvalidLocalScheduleStopsNothingAndKeepsAwake(t *testing.T) {
	for _, mistake := range []string{"timeZone: Asia/Kolkatta", "dryrun: true", "dryRun: 'true'", "workloads: {namespaces: [qa]}", "holidays: [IN]", "wakeAhead: soon"} {
		g := NewWithT(t)
		content := local("dev", nights, mistake, "needs: [{namespace: shared}]") + object("Schedule", "a", "windows: [{sleep: '11:00', wake: '13:00'}]", "workloads: {namespaces: [dev, qa]}")
		revision := Rendered(render.Text(t.Context(), "a.yaml", []byte(content)), now)
		g.Expect(revision.Findings).To(ContainElement(And(HaveField("Severity", render.Error), HaveField("Line", 6))), mistake)
		g.Expect(revision.Err()).To(Succeed(), mistake)
		g.Expect(IsPlaceholder(revision.Objects[0].Unstructured)).To(BeTrue(), mistake)
		g.Expect(revision.Config.Namespace("dev", now).Reason).To(Equal(decide.ReasonInvalidLocal), mistake)
		g.Expect(revision.Config.Namespace("qa", now).Asleep).To(BeTrue(), mistake)
		g.Expect(revision.Config.InvalidNeeds()).To(HaveLen(1), mistake)
	}
}

func TestLocalScheduleWithNoValidNameStopsTheRevision(t *testing.T) {
	for _, content := range []string{local("Dev", nights), local("7", nights), object("LocalSchedule", "Own, namespace: dev", nights)} {
		NewWithT(t).Expect(Rendered(render.Text(t.Context(), "a.yaml", []byte(content)), now).Err()).To(HaveOccurred(), content)
	}
}

func TestTooManyLocalSchedules(t *testing.T) {
	var content strings.Builder
	for i := range 21 {
		content.WriteString(object("LocalSchedule", fmt.Sprintf("s%02d, namespace: dev", i), "needs: [{namespace: dev}]"))
	}
	expect(t, content.String(), []string{"123 may have 20 local schedules"})
}
