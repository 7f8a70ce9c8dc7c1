package proposal_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/proposal"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/usage"
)

func TestClassify(t *testing.T) {
	for want, names := range map[proposal.Class][]string{
		proposal.NonProduction: {"dev", "dev2", "shop-staging", "pr-42", "pr42", "pre-prod", "shop-nonprod", "qa"},
		proposal.Production:    {"prod", "shop-prod", "dev-prod-copy", "prd1", "live"},
		proposal.System:        {"kube-system", "kube-dev", "cert-manager", "cnpg-system", "turndown-waker", "argocd"},
		proposal.Monitoring:    {"monitoring", "dev-monitoring", "staging-grafana"},
		proposal.Ingress:       {"ingress-nginx", "dev-ingress", "istio-system"},
		proposal.Unclear:       {"default", "devices", "products", "attestation", "temporal"},
	} {
		for _, name := range names {
			NewWithT(t).Expect(proposal.Classify(target.Namespace{Name: name})).To(Equal(want), name)
		}
	}
	NewWithT(t).Expect(proposal.Classify(target.Namespace{Name: "shop", Labels: labels.Set{"example.com/env": "Dev"}})).To(Equal(proposal.NonProduction))
	NewWithT(t).Expect(proposal.Classify(target.Namespace{Name: "dev-portal", Labels: labels.Set{"environment": "production"}})).To(Equal(proposal.Production))
}

func TestOnlyItsNameChoosesProduction(t *testing.T) {
	g, prod := NewWithT(t), target.Namespace{Name: "shop-prod"}
	g.Expect(proposal.WhyNot(prod, target.Globs{"*"})).To(ContainSubstring("production"))
	g.Expect(proposal.WhyNot(prod, target.Globs{"shop-prod"})).To(BeEmpty())
	g.Expect(proposal.WhyNot(target.Namespace{Name: "shop"}, target.Globs{"*"})).To(BeEmpty())
}

func TestSchedulesNeverTakeAnHourOrANeed(t *testing.T) {
	monday := time.Date(2027, 2, 1, 0, 0, 0, 0, time.UTC)
	for seed := range uint64(10) {
		g, random, byName := NewWithT(t), rand.New(rand.NewPCG(seed, 0)), map[string]proposal.Candidate{}
		var candidates []proposal.Candidate
		for i := range 300 {
			c := proposal.Candidate{Name: fmt.Sprint("dev-", i), Pattern: usage.Pattern{Shape: usage.Regular}}
			if seed%2 == 0 {
				c.Needs = []string{fmt.Sprint("db-", i)}
			}
			from, until, job := 5+random.IntN(6), 15+random.IntN(8), random.IntN(20)
			for hour := range c.Pattern.Awake {
				c.Pattern.Awake[hour] = hour/24 < 5 && from <= hour%24 && hour%24 < until || job < 3 && hour%24 == job
			}
			candidates, byName[c.Name] = append(candidates, c), c
		}
		schedules := proposal.Schedules(candidates, proposal.Assumed{TimeZone: "UTC"}, nil)
		g.Expect(len(schedules)).To(BeNumerically("<=", 10+int(1-seed%2)*300/decide.MaxNeeds))
		for _, source := range schedules {
			schedule, errs := decide.CompileSchedule(source)
			g.Expect(errs).To(BeEmpty())
			awake := usage.WeekOf(schedule.Asleep(monday, monday.AddDate(0, 0, 7)), monday).Not()
			for _, name := range source.Spec.Workloads.Namespaces {
				g.Expect(byName).To(HaveKey(name))
				g.Expect(awake.Union(byName[name].Pattern.Awake)).To(Equal(awake))
				for _, need := range byName[name].Needs {
					g.Expect(source.Spec.Needs).To(ContainElement(HaveField("Namespace", need)))
				}
				delete(byName, name)
			}
		}
		g.Expect(byName).To(BeEmpty())
	}
}
