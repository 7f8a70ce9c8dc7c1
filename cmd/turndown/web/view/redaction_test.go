package view_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
	"github.com/turndown-gitops/turndown/cmd/turndown/web/view"
)

// member may see the namespace shared, and no other.
type member struct{ admin }

func (member) SeesAll() bool              { return false }
func (member) Sees(namespace string) bool { return namespace == "shared" }

func TestAReaderLearnsNothingOfOtherNamespaces(t *testing.T) {
	g, c := NewWithT(t), newCompany(t)
	seen := inspect.Of(c.evaluation())
	cluster := view.NewCluster(view.Inputs{View: seen, Schedules: c.inputs.Schedules}, nil)
	g.Expect(cluster.Namespaces(cluster.Reader(admin{}, "ann", now), view.Filter{}).Rows).To(HaveLen(3))
	list := cluster.Namespaces(cluster.Reader(member{}, "bob", now), view.Filter{})
	g.Expect(list.Rows).To(ConsistOf(HaveField("Name", "shared")))
	g.Expect([]int{list.Visible, list.Matching, list.Paging.Total}).To(HaveEach(1))

	// secret is a word of the problem, which each reader is shown or not.
	for _, test := range []struct {
		object, message, secret string
		toMember, toAdmin       bool
	}{
		{"Deployment/shared/web", "it waits for Deployment/shared/queue", "queue", true, true},
		{"Deployment/shared/web", "its namespace is excluded", "excluded", true, true},
		{"Deployment/shared/web", "it waits for Deployment/other/queue", "other", false, true},
		{"Deployment/shared/web", `it needs namespace "other"`, "other", false, true},
		{"Deployment/shared/web", "namespace shared is held by the override other/demo", "other", false, true},
		{"Deployment/shared/web", "the schedule other/hours needs it", "other", false, true},
		{"Deployment/other/queue", "its quota is used up", "quota", false, true},
		{"Hook/chat", "POST https://chat.test/T0KEN failed", "T0KEN", false, false},
		{"TurndownSchedule/nights", "spec.hooks[0].url: T0KEN is not a URL", "T0KEN", false, false},
	} {
		problems := map[string][]v1alpha1.Problem{"shared": {{Object: test.object, Message: test.message}}}
		cluster := view.NewCluster(view.Inputs{View: seen, Schedules: c.inputs.Schedules, Problems: problems}, nil)
		for rights, want := range map[view.Rights]bool{member{}: test.toMember, admin{}: test.toAdmin} {
			page, _ := cluster.Namespace(cluster.Reader(rights, "ann", now), "shared")
			shown := ContainElement(HaveField("Message", ContainSubstring(test.secret)))
			if !want {
				shown = Not(shown)
			}
			g.Expect(page.Problems).To(shown, "%q, for %T", test.message, rights)
		}
	}
}
