//go:build judge

package scan_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

var boutique = flag.String("boutique", "", "path of release/kubernetes-manifests.yaml from GoogleCloudPlatform/microservices-demo")

// The Online Boutique has each call in a variable that ends in _ADDR, as HOST:PORT. Scan does not know that.
func TestTheOnlineBoutiquesNeeds(t *testing.T) {
	if *boutique == "" {
		t.Fatal("give the manifests' path with -boutique")
	}
	manifests, err := os.ReadFile(*boutique)
	harness.Check(t, err)
	env := harness.Start(t, cluster.Options{})
	var want, got []string
	for seed := range uint64(10) {
		want = append(want, spread(t, env, string(manifests), seed)...)
	}
	for _, n := range scanAs(t, env.Kubeconfig, "--prometheus=none").Namespaces {
		for _, need := range n.Needs {
			for _, caller := range need.Callers {
				got = append(got, caller+" calls "+need.Service+"."+need.Namespace)
			}
		}
	}
	t.Logf("%d calls cross namespaces, and %d were found", len(want), len(got))
	NewWithT(t).Expect(got).To(And(ConsistOf(want), Not(BeEmpty())))
}

// spread deals the services out to three namespaces, gives the addresses of those in another a longer form, and returns those calls.
func spread(t *testing.T, env *harness.Env, manifests string, seed uint64) (calls []string) {
	random, homes := rand.New(rand.NewPCG(seed, 0)), map[string]string{}
	namespace := func(i int) string { return fmt.Sprint("dev-", seed, "-", i) }
	env.Create(t, harness.Namespace(namespace(0)), harness.Namespace(namespace(1)), harness.Namespace(namespace(2)))
	var deployments []*appsv1.Deployment
	var services []*corev1.Service
	for document := range strings.SplitSeq(manifests, "\n---\n") {
		d, service := &appsv1.Deployment{}, &corev1.Service{}
		if strings.Contains(document, "\nkind: Deployment") {
			harness.Check(t, yaml.Unmarshal([]byte(document), d))
			d.Namespace = namespace(random.IntN(3))
			deployments, homes[d.Name] = append(deployments, d), d.Namespace
		} else if strings.Contains(document, "\nkind: Service\n") {
			harness.Check(t, yaml.Unmarshal([]byte(document), service))
			services = append(services, service)
		}
	}
	for _, service := range services {
		service.Namespace = homes[service.Spec.Selector["app"]]
		env.Create(t, service)
	}
	for _, d := range deployments {
		for _, container := range slices.Concat(d.Spec.Template.Spec.InitContainers, d.Spec.Template.Spec.Containers) {
			for i, variable := range container.Env {
				host, port, _ := strings.Cut(variable.Value, ":")
				if home := homes[host]; strings.HasSuffix(variable.Name, "_ADDR") && home != "" && home != d.Namespace {
					container.Env[i].Value = host + "." + home + []string{"", ".svc", ".svc.cluster.local"}[random.IntN(3)] + ":" + port
					calls = append(calls, "Deployment/"+d.Namespace+"/"+d.Name+" calls "+host+"."+home)
				}
			}
		}
		env.Create(t, d)
	}
	slices.Sort(calls)
	return slices.Compact(calls)
}
