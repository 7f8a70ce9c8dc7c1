package install

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/cmd/turndown/cli/doctor"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/fakecloud"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/tools"
)

const gitToken = "t0ps3cr3t"

// patient is a cluster that doctor is run on.
type patient struct {
	*harness.Env
	doctor harness.Command
}

// shows waits until a check has just the given outcomes, each as "status text". It returns the first one's cure.
func (p patient) shows(t *testing.T, check string, outcomes ...string) (cure string) {
	t.Helper()
	harness.Eventually(t, func() error {
		output := p.doctor.Run(t, "doctor", "-o", "json")
		gomega.NewWithT(t).Expect(output.Stdout + output.Stderr).NotTo(gomega.ContainSubstring(gitToken))
		var report struct{ Results []doctor.Result }
		harness.Check(t, json.Unmarshal([]byte(output.Stdout), &report))
		var found []doctor.Result
		code := 0
		for _, result := range report.Results {
			if result.Status == doctor.Failure {
				code = 1
				gomega.NewWithT(t).Expect(result.Cure).NotTo(gomega.BeEmpty(), result.Message)
			}
			if result.Check == check {
				found = append(found, result)
			}
		}
		output.Want(t, code)
		matches := len(found) == len(outcomes)
		for i := 0; matches && i < len(found); i++ {
			status, text, _ := strings.Cut(outcomes[i], " ")
			matches = string(found[i].Status) == status && strings.Contains(found[i].Message+" "+found[i].Cure, text)
		}
		if !matches {
			return fmt.Errorf("want %q, have %+v", outcomes, found)
		}
		cure = found[0].Cure
		return nil
	})
	return cure
}

// with returns the same cluster, for a doctor that has other variables.
func (p patient) with(variables ...string) patient {
	p.doctor.Env = variables
	return p
}

func TestDoctor(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, cluster.Options{})
	p := patient{env, harness.Command{Kubeconfig: env.Kubeconfig}}
	env.Turndown(t, "doctor").Want(t, 1, "turndownschedules.kubecost.com is not installed", "no controller is installed", "cure:")

	repo := harness.NewRepo(t)
	env.Apply(t, harness.Turndown(t, "manifests", "--git-url", servePrivately(t, repo), "--set=git-interval=1s").Want(t, 0).Stdout)
	env.Create(t, harness.Namespace("dev"), harness.Schedule("nights", harness.Closed(), "dev"))

	for _, step := range []struct {
		name string
		test func(*testing.T, patient)
	}{
		{"git", doctorGit}, {"crds", doctorCRDs}, {"rights", doctorRights}, {"schedules", doctorSchedules}, {"hooks", doctorHooks},
		{"flux", doctorFlux}, {"argocd", doctorArgoCD}, {"rivals", doctorRivals},
		{"controller and records", doctorRecords}, {"cloud", doctorCloud},
	} {
		t.Run(step.name, func(t *testing.T) { step.test(t, p) })
	}
}

// servePrivately lets the user "reader" fetch, and "writer" push too.
func servePrivately(t *testing.T, repo *harness.Repo) string {
	backend := repo.Handler(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch user, password, _ := r.BasicAuth(); {
		case password != gitToken:
			http.Error(w, "who are you?", http.StatusUnauthorized)
		case user != "writer" && strings.Contains(r.URL.String(), "git-receive-pack"):
			http.Error(w, "read only", http.StatusForbidden)
		default:
			backend.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL + "/config.git"
}

func doctorGit(t *testing.T, p patient) {
	p.shows(t, "git", "failure turndown/turndown-git, which does not exist", "failure credentials are missing")
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: "turndown-git"},
		StringData: map[string]string{"username": "reader", "password": gitToken},
	}
	p.Create(t, secret)
	p.shows(t, "git", "ok has main at", "failure reports need write access")
	p.Patch(t, secret, "stringData: {username: writer}")
	p.shows(t, "git", "ok has main at", "ok takes pushes")
	p.with("TURNDOWN_GIT_BRANCH=live", "TURNDOWN_REPORT_BRANCH=").shows(t, "git", "failure live")
}

func doctorCRDs(t *testing.T, p patient) {
	crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "turndownschedules.kubecost.com"}}
	p.Get(t, crd)
	delete(crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties["keepAwake"].Items.Schema.Properties, "reason")
	harness.Check(t, p.Client.Update(t.Context(), crd))
	runCure(t, p, p.shows(t, "crds", "failure the server drops .spec.keepAwake[].reason"))
	p.shows(t, "crds", "ok ")

	p.Get(t, crd)
	crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties["naps"] = apiextensionsv1.JSONSchemaProps{Type: "string"}
	harness.Check(t, p.Client.Update(t.Context(), crd))
	p.shows(t, "crds", "warning does not know .spec.naps")
}

func runCure(t *testing.T, p patient, cure string) {
	t.Helper()
	shell(t, p.Env).Run(t, "-eo", "pipefail", "-c", cure).Want(t, 0)
}

func doctorRights(t *testing.T, p patient) {
	p.shows(t, "rights", "ok system:serviceaccount:turndown:turndown")
	more := harness.Schedule("more", harness.Closed(), "dev")
	more.Spec.Workloads.Kinds = []string{"DaemonSet", "Prometheus"} // the second is not served here
	more.Spec.NodePools = []v1alpha1.NodePool{{Name: "dev"}}
	role := &rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: "turndown"}}
	p.Create(t, more)
	p.Get(t, role)
	rules := role.Rules
	role.Rules = rules[:len(rules)-1]
	harness.Check(t, p.Client.Update(t.Context(), role))
	p.shows(t, "rights", "failure leases.coordination.k8s.io", "failure component node-pools", "failure component all-kinds")

	role.Rules = rules
	harness.Check(t, p.Client.Update(t.Context(), role))
	for _, component := range []string{"node-pools", "all-kinds"} {
		p.Tool(t, tools.Kubectl, "apply", "-f", harness.Root(t)+"/manifests/components/"+component+"/rbac.yaml").Want(t, 0)
	}
	p.shows(t, "rights", "ok ")
	p.Delete(t, more)

	developer := patient{p.Env, harness.Command{Kubeconfig: p.KubeconfigFor(t, p.AsUser("developer"))}}
	developer.shows(t, "rights", "skipped administrator")
}

func doctorSchedules(t *testing.T, p patient) {
	typo := harness.Schedule("typo", harness.Closed(), "dev")
	typo.Spec.TimeZone = "Europe/Berlim"
	policy := &v1alpha1.TurndownPolicy{ObjectMeta: metav1.ObjectMeta{Name: "typo"}, Spec: v1alpha1.PolicySpec{MaxOverride: "a day"}}
	p.Create(t, typo, policy)
	p.shows(t, "schedules", "failure Europe/Berlim", "failure no sleep starts")
	p.Delete(t, typo, policy)
	p.shows(t, "schedules", "ok 1 valid")
}

func doctorHooks(t *testing.T, p patient) {
	chatty := harness.Schedule("chatty", harness.Closed(), "dev")
	chatty.Spec.Hooks = []v1alpha1.Hook{
		{Name: "own", At: v1alpha1.HookAtSleep, URL: "http://127.0.0.1/sleep"}, {Name: "chat", At: v1alpha1.HookAtReady, URLSecret: "channels"},
	}
	channels := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: "channels"},
		StringData: map[string]string{"url": "http://127.0.0.1/" + gitToken, "shop": "http://127.0.0.2/" + gitToken},
	}
	p.Create(t, chatty, channels)
	p.shows(t, "hooks", "failure 127.0.0.1 is in no policy's hookHosts", "failure of the Secret channels")
	policy := &v1alpha1.TurndownPolicy{
		ObjectMeta: metav1.ObjectMeta{Name: "hosts"}, Spec: v1alpha1.PolicySpec{HookHosts: []string{"127.0.0.1"}},
	}
	p.Create(t, policy)
	p.shows(t, "hooks", "failure key shop of the Secret channels")
	p.Patch(t, policy, "spec: {hookHosts: [127.0.0.*]}")
	p.shows(t, "hooks", "ok all 2")
	p.Delete(t, chatty, channels, policy)
}

func doctorFlux(t *testing.T, p patient) {
	const kustomization = "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: apps}\n"
	p.Apply(t, harness.OpenCRD("kustomize.toolkit.fluxcd.io", "v1", "Kustomization")+"---\n"+kustomization)
	web := harness.Deployment("dev", "fluxed", 2)
	web.Labels = map[string]string{"kustomize.toolkit.fluxcd.io/name": "apps", "kustomize.toolkit.fluxcd.io/namespace": "default"}
	applied := client.ApplyConfigurationFromUnstructured(harness.Objects(t, harness.YAML(t, web))[0])
	harness.Check(t, p.Client.Apply(t.Context(), applied, client.FieldOwner("kustomize-controller")))
	p.shows(t, "flux", "ok held off 1 ")

	policy := &v1alpha1.TurndownPolicy{ObjectMeta: metav1.ObjectMeta{Name: "no-hold"}, Spec: v1alpha1.PolicySpec{FluxHold: new(false)}}
	p.Create(t, policy)
	p.shows(t, "flux", "failure Deployment/dev/fluxed")
	p.Apply(t, kustomization+"spec: {ignore: [{paths: [/spec/replicas]}]}")
	p.shows(t, "flux", "ok revert no workload")
	p.Delete(t, policy, web)
}

func doctorArgoCD(t *testing.T, p patient) {
	p.shows(t, "argocd", "skipped no Applications")
	web := harness.Deployment("dev", "argoed", 2)
	p.Create(t, harness.Namespace("argocd"), web, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "argocd", Name: "argocd-cm"}})
	const application = `apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: shop, namespace: argocd}
status:
  resources:
    - {group: apps, kind: Deployment, namespace: dev, name: argoed}
    - {group: apps, kind: Deployment, namespace: turndown, name: turndown}
    - {group: kubecost.com, kind: TurndownSchedule, name: nights}
`
	p.Apply(t, harness.OpenCRD("argoproj.io", "v1alpha1", "Application")+"---\n"+application)
	cure := p.shows(t, "argocd", "failure drift in Deployment/dev/argoed kubectl",
		"failure RespectIgnoreDifferences=true", "warning stays Healthy")

	const respecting = application + "spec:\n  syncPolicy: {syncOptions: [RespectIgnoreDifferences=true]}\n"
	p.Apply(t, respecting+"  ignoreDifferences: [{group: apps, kind: '*', jsonPointers: [/spec/replicas]}]")
	p.shows(t, "argocd", "warning stays Healthy")
	p.Apply(t, respecting+"  ignoreDifferences: [{group: apps, kind: Deployment, name: another, managedFieldsManagers: [turndown]}]")
	p.shows(t, "argocd", "failure drift", "warning stays Healthy")
	runCure(t, p, cure)
	p.shows(t, "argocd", "ok ")
	p.Delete(t, web)
}

func doctorRivals(t *testing.T, p patient) {
	rival := harness.Deployment("default", "sleeper", 1)
	rival.Spec.Template.Spec.Containers[0].Image = "example.com/kube-green/kube-green:0.7.1"
	p.Create(t, rival)
	p.shows(t, "rivals", "warning kube-green runs as Deployment/default/sleeper")
	p.Scale(t, rival, 0)
	p.shows(t, "rivals", "ok ")
	p.Patch(t, rival, "metadata: {annotations: {kubecost.kubernetes.io/turn-down-replicas: many}}")
	p.shows(t, "rivals", "failure Kubecost's controller left it asleep")
	p.Delete(t, rival)
}

func doctorRecords(t *testing.T, p patient) {
	p.shows(t, "controller", "failure no controller holds the lease")
	web, now := harness.Deployment("dev", "web", 3), harness.Schedule("now", harness.Open(), "dev")
	p.Create(t, web, now)
	controller := startReplica(t, p.Env, harness.SystemNamespace, "controller")
	p.AwaitReplicas(t, web, 0)
	p.shows(t, "records", "ok 1 workloads")

	// In the pod, with only the controller's rights, no check is beyond it.
	inPod := asProcess(t, p.Env, harness.SystemNamespace, "controller",
		installedDeployment(t, p.Env, harness.SystemNamespace).Spec.Template.Spec)
	inPod.Run(t, "doctor").Want(t, 0, "ok       controller", "ok       rights", "ok       git", "ok       records")

	controller.Stop()
	p.Delete(t, now)
	p.Scale(t, installedDeployment(t, p.Env, harness.SystemNamespace), 0)
	p.shows(t, "controller", "failure scaled to zero")
	p.shows(t, "records", "failure nothing asks for it: Deployment/dev/web")
	p.Turndown(t, "restore").Want(t, 0)
	p.shows(t, "records", "ok 0 workloads")

	p.Patch(t, web, `metadata: {annotations: {turndown.kubecost.com/saved: "{"}}`)
	p.Create(t, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Namespace: harness.SystemNamespace, Name: "damaged", Labels: map[string]string{v1alpha1.RecordLabel: "pool"},
	}})
	p.shows(t, "records", "failure Deployment/dev/web cannot be used", "failure turndown/damaged cannot be used")
}

func doctorCloud(t *testing.T, p patient) {
	cloud, err := fakecloud.Start(t.Context(), p.Config, v1alpha1.ProviderEKS)
	harness.Check(t, err)
	defer cloud.Close()
	harness.Check(t, cloud.AddPool(t.Context(), fakecloud.Pool{Name: "apps", Size: 1}))

	p.Tool(t, tools.Kubectl, "-n", harness.SystemNamespace, "set", "env", "deploy/turndown", "TURNDOWN_CLOUD=eks").Want(t, 0)
	p.shows(t, "cloud", "skipped exec deploy/turndown")
	p.doctor.Run(t, append([]string{"doctor"}, cloud.Flags()...)...).Want(t, 1, "ok       cloud       eks shows 1 node pools")
	p.doctor.Run(t, append(append([]string{"doctor"}, cloud.Flags()...), "--cloud-cluster=another")...).Want(t, 1, "failure  cloud")
}
