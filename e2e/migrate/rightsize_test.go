package migrate

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/reconcile/kubecost/rightsize"
)

const sizingEnabled = "request.autoscaling.kubecost.com/enabled"

// recommend is a cost model's reply that asks 25m and 256Mi for each "kind/namespace/name".
// The harness's pods request 100m and 128Mi.
func recommend(cluster string, workloads ...string) string {
	var items []string
	for _, workload := range workloads {
		parts := strings.Split(workload, "/")
		items = append(items, fmt.Sprintf(`{"clusterID": %q, "controllerKind": %q, "namespace": %q, "controllerName": %q, "containerName": %q,
			"recommendedRequest": {"cpu": "25m", "memory": "256Mi"}}`, cluster, parts[0], parts[1], parts[2], harness.PodTemplate(parts[2]).Spec.Containers[0].Name))
	}
	return `{"Recommendations": [` + strings.Join(items, ",") + `]}`
}

const unsized, sized = "100m 128Mi", "25m 256Mi"

func requestsOf(template *corev1.PodTemplateSpec) string {
	requests := template.Spec.Containers[0].Resources.Requests
	return requests.Cpu().String() + " " + requests.Memory().String()
}

func awaitRequests(t *testing.T, env *harness.Env, obj client.Object, template *corev1.PodTemplateSpec, want string) {
	t.Helper()
	env.Await(t, obj, func() error { return unless(requestsOf(template) == want, requestsOf(template)) })
}

func expectUnsized(t *testing.T, env *harness.Env, deployments ...*appsv1.Deployment) {
	t.Helper()
	for _, deployment := range deployments {
		env.Get(t, deployment)
		gomega.NewWithT(t).Expect(requestsOf(&deployment.Spec.Template)).To(gomega.Equal(unsized), deployment.Name)
	}
}

func TestRequestSizing(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, cluster.Options{})
	env.Install(t, "kubecost")
	var reply atomic.Value
	costModel := newReceiver(t, func(w http.ResponseWriter, _ *http.Request, _ int) {
		if reply.Load() == "" {
			w.WriteHeader(http.StatusBadGateway)
		}
		_, _ = io.WriteString(w, reply.Load().(string))
	})
	command := harness.Command{
		Kubeconfig: env.KubeconfigFor(t, env.ControllerConfig(t)),
		Env:        []string{"CLUSTER_ID=one", "CC_KUBESCALER_COST_MODEL_PATH=" + costModel.URL + "/model"},
	}
	web := annotate(harness.Deployment("dev", "web", 2), sizingEnabled, "true",
		"request.autoscaling.kubecost.com/recommendationQueryWindow", "7d", "cpu.request.autoscaling.kubecost.com/targetUtilization", "0.5")
	env.Create(t, harness.Namespace("dev"))
	env.Apply(t, harness.YAML(t, web))

	t.Run("a bad reply changes nothing", func(t *testing.T) {
		good := recommend("one", "deployment/dev/web")
		for bad, logged := range map[string]string{
			"": "502", "[]": "", good[:len(good)-2]: "malformed", recommend("two", "deployment/dev/web"): "CLUSTER_ID",
		} {
			reply.Store(bad)
			command.Run(t, "run", "--once", "--leader-elect=false").Want(t, 0, logged)
			expectUnsized(t, env, web)
		}
		g := gomega.NewWithT(t)
		g.Expect(costModel.requests()).To(gomega.HaveLen(4))
		g.Expect(costModel.requests()[0].URI).To(gomega.Equal("/model/savings/requestSizingV2?" + url.Values{
			"window": {"7d"}, "targetCPUUtilization": {"0.5"}, "targetRAMUtilization": {"0.7"}, "filter": {`namespace:"dev"`},
		}.Encode()))
	})

	reply.Store(recommend("one", "deployment/dev/web", "Deployment/dev/limited", "deployment/dev/plain", "deployment/dev/opted-out", "deployment/dev/flux",
		"daemonset/dev/agent", "cronjob/dev/job", "deployment/night/web"))
	limited, plain := annotate(harness.Deployment("dev", "limited", 1), sizingEnabled, "true"), harness.Deployment("dev", "plain", 1)
	limited.Spec.Template.Spec.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("200Mi")}
	optedOut, flux := annotate(harness.Deployment("dev", "opted-out", 1), sizingEnabled, "false"), annotate(harness.Deployment("dev", "flux", 1), sizingEnabled, "true")
	flux.Labels["kustomize.toolkit.fluxcd.io/name"] = "apps"
	agent, job := annotate(daemonSet("dev", "agent"), sizingEnabled, "true"), annotate(harness.CronJob("dev", "job"), sizingEnabled, "true")
	env.Create(t, limited, plain, optedOut, flux, agent, job)
	repo, address := harness.NewRepo(t), harness.FreeAddress(t)
	controller := command.StartController(t, "--report-url", repo.URL, "--http-addr", address, "--http-auth", "none")

	t.Run("annotated workloads are resized within their limits", func(t *testing.T) {
		awaitRequests(t, env, web, &web.Spec.Template, sized)
		awaitRequests(t, env, limited, &limited.Spec.Template, "25m 200Mi")
		awaitRequests(t, env, agent, &agent.Spec.Template, sized)
		awaitRequests(t, env, job, &job.Spec.JobTemplate.Spec.Template, sized)
		expectUnsized(t, env, plain, optedOut)

		// The next deploy meets no conflict.
		deploy := harness.Objects(t, harness.YAML(t, annotate(harness.Deployment("dev", "web", 2), sizingEnabled, "true")))[0]
		harness.Eventually(t, func() error {
			return env.Client.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(deploy), client.FieldOwner(harness.FieldManager))
		})
	})

	t.Run("Flux's workload gets a patch in the report", func(t *testing.T) {
		const name = "dev.deployment.flux.yaml"
		patch := repo.AwaitReport(t, "one/rightsizing/"+name, "25m")
		expectUnsized(t, env, flux)
		dir := t.TempDir()
		_, usage, _ := strings.Cut(patch, "\n#   - ")
		usage, _, _ = strings.Cut(usage, "\n")
		harness.WriteFiles(t, dir, harness.Files{
			name: patch, "flux.yaml": harness.YAML(t, harness.Deployment("", "flux", 1)),
			"kustomization.yaml": "{namespace: dev, resources: [flux.yaml], patches: [" + usage + "]}",
		})
		gomega.NewWithT(t).Expect(harness.Kustomize(t, dir)).To(gomega.And(gomega.ContainSubstring("cpu: 25m"), gomega.ContainSubstring("image:")))

		env.Delete(t, flux)
		harness.Eventually(t, func() error {
			content, err := repo.Read(t, harness.StatusBranch, "one/rightsizing/"+name)
			return unless(err != nil, content)
		})
	})

	night := harness.Deployment("night", "web", 2)
	env.Create(t, harness.Namespace("night"), night)
	schedule := harness.Schedule("night", harness.Open(), "night")
	schedule.Spec.Workloads.Replicas = 1
	env.Create(t, schedule)
	env.AwaitReplicas(t, night, 1)
	env.Patch(t, night, `metadata: {annotations: {`+sizingEnabled+`: "true"}}`)

	t.Run("a plan only lowers, here, what is awake", func(t *testing.T) {
		g := gomega.NewWithT(t)
		db, anyone := harness.StatefulSet("dev", "db", 1), caller{address: address}
		env.Create(t, db)
		plan := anyone.call(t, "POST /requestsizer/planV2", recommend("one", "statefulset/dev/db", "deployment/night/web", "deployment/dev/gone", "job/dev/job"), http.StatusOK)
		var applied rightsize.Applied
		harness.Check(t, json.Unmarshal([]byte(anyone.call(t, "POST /requestsizer/apply", plan, http.StatusOK)), &applied))
		awaitRequests(t, env, db, &db.Spec.Template, "25m 128Mi")
		g.Expect(applied.Errors).To(gomega.ConsistOf(gomega.ContainSubstring("dev/gone")))
		g.Expect(applied.Warnings).To(gomega.ConsistOf(gomega.ContainSubstring("not raised"), gomega.ContainSubstring("asleep"), gomega.ContainSubstring("this kind")))
		g.Expect(json.Marshal(applied.FromPlan)).To(gomega.MatchJSON(plan))

		elsewhere := anyone.call(t, "POST /requestsizer/planV2", recommend("two", "deployment/dev/plain"), http.StatusOK)
		g.Expect(anyone.call(t, "POST /requestsizer/apply", elsewhere, http.StatusOK)).To(gomega.ContainSubstring("was skipped"))
		expectUnsized(t, env, plain, night)
		anyone.call(t, "POST /requestsizer/planV2", "<html>", http.StatusBadRequest)
		anyone.call(t, "POST /requestsizer/apply", "[]", http.StatusBadRequest)
	})

	t.Run("resize-all, after a restart", func(t *testing.T) {
		controller.Kill()
		command.Env = append(command.Env, "CC_KUBESCALER_DEFAULT_RESIZE_ALL=true")
		command.Run(t, "run", "--once", "--leader-elect=false").Want(t, 0)
		awaitRequests(t, env, plain, &plain.Spec.Template, sized)
		expectUnsized(t, env, optedOut, night, web) // web has had today's run
		gomega.NewWithT(t).Expect(costModel.requests()).NotTo(gomega.ContainElement(gomega.HaveField("URI", gomega.ContainSubstring("night"))))

		command.StartController(t)
		env.Delete(t, schedule)
		awaitRequests(t, env, night, &night.Spec.Template, sized)
	})
}
