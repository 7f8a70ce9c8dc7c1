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
		proposal.NonProduction: {"dev", "dev2", "shop-staging", "pr-42", "pr42", "pre-prod", "shop-nonprod", "qa", "preview-login", "feature-shop-17"},
		proposal.Production:    {"prod", "shop-prod", "dev-prod-copy", "prd1", "live"},
		proposal.System:        {"kube-system", "kube-dev", "cert-manager", "cnpg-system", "turndown-waker", "argocd"},
		proposal.Monitoring:    {"monitoring", "dev-monitoring", "staging-grafana"},
		proposal.Ingress:       {"ingress-nginx", "dev-ingress", "istio-system"},
		proposal.Unclear:       {"default", "devices", "products", "attestation", "temporal", "feature-flags", "product-review", "document-preview"},
	} {
		for _, name := range names {
			NewWithT(t).Expect(proposal.Classify(target.Namespace{Name: name})).To(Equal(want), name)
		}
	}
}

func TestLabelsOutweighTheName(t *testing.T) {
	for _, test := range []struct {
		name          string
		own, workload labels.Set
		want          proposal.Class
	}{
		{"shop", labels.Set{"example.com/env": "Dev"}, nil, proposal.NonProduction},
		{"shop", labels.Set{"env": "review"}, nil, proposal.NonProduction},
		{"shop", nil, labels.Set{"env": "dev"}, proposal.Unclear},
		{"dev-shop", labels.Set{"tier": "backend"}, labels.Set{"app": "live-chat"}, proposal.NonProduction},
		{"dev-portal", labels.Set{"environment": "production"}, nil, proposal.Production},
		{"dev-portal", labels.Set{"lifecycle": "production"}, nil, proposal.Production},
		{"dev-portal", labels.Set{"env": "dev"}, labels.Set{"env": "production"}, proposal.Production},
		{"dev-portal", labels.Set{"environment": "prodeu"}, nil, proposal.Unclear},
	} {
		NewWithT(t).Expect(proposal.Classify(target.Namespace{Name: test.name, Labels: test.own}, test.workload)).To(Equal(test.want), "%v", test)
	}
}

func TestOnlyItsNameChoosesProduction(t *testing.T) {
	g := NewWithT(t)
	g.Expect(proposal.WhyNot("shop-prod", proposal.Production, target.Globs{"*"})).To(ContainSubstring("production"))
	g.Expect(proposal.WhyNot("shop-prod", proposal.Production, target.Globs{"shop-prod"})).To(BeEmpty())
	g.Expect(proposal.WhyNot("shop", proposal.Unclear, target.Globs{"*"})).To(BeEmpty())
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
