package harness_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

func TestCluster(t *testing.T) {
	env := harness.Start(t, cluster.Options{Nodes: 1, Audit: true})
	env.Install(t)
	web := harness.Deployment("dev", "web", 2)
	env.Create(t, harness.Namespace("dev"), web)
	env.Apply(t, harness.YAML(t, harness.Schedule("nights", harness.Closed(), "dev"), harness.CronJob("default", "report")))

	t.Run("pods follow their Deployment and their node", func(t *testing.T) {
		env.AwaitPods(t, "dev", 2)
		env.Scale(t, web, 1)
		env.AwaitPods(t, "dev", 1)
		harness.Check(t, env.AddNode(t.Context(), cluster.NewNode("spare", nil)))
		harness.Check(t, env.RemoveNode(t.Context(), "node-0"))
		if node := env.AwaitPods(t, "dev", 1)[0].Spec.NodeName; node != "spare" {
			t.Errorf("the pod is on %s", node)
		}
	})

	t.Run("only a passed request and a lost reply reach the server", func(t *testing.T) {
		proxy := env.StartProxy(t)
		config, err := clientcmd.BuildConfigFromFlags("", proxy.Kubeconfig)
		harness.Check(t, err)
		apps := kubernetes.NewForConfigOrDie(config).AppsV1().RESTClient()
		start := time.Now()
		for fault, wanted := range map[harness.Fault]func(error) bool{
			harness.Pass:      func(err error) bool { return err == nil },
			harness.Throttle:  apierrors.IsTooManyRequests,
			harness.Fail:      apierrors.IsInternalError,
			harness.Refuse:    apierrors.IsForbidden,
			harness.LoseReply: func(err error) bool { return err != nil && apierrors.ReasonForError(err) == metav1.StatusReasonUnknown },
		} {
			proxy.Inject(func(r cluster.Request) harness.Fault {
				if r.Verb != "patch" || r.Resource != "deployments" || r.Namespace != "dev" || r.Name != "web" {
					t.Errorf("the proxy saw %v", r)
				}
				return fault
			})
			err := apps.Patch(types.MergePatchType).Namespace("dev").Resource("deployments").Name("web").MaxRetries(0).
				Body(fmt.Appendf(nil, `{"metadata":{"labels":{"fault-%d":"x"}}}`, fault)).Do(t.Context()).Error()
			env.Get(t, web)
			_, written := web.Labels[fmt.Sprintf("fault-%d", fault)]
			if !wanted(err) || written != (fault == harness.Pass || fault == harness.LoseReply) {
				t.Errorf("fault %d: error %v, written %t", fault, err, written)
			}
		}
		harness.Eventually(t, func() error {
			if writes := env.ControllerWrites(t, start); len(writes) != 2 {
				return fmt.Errorf("the audit log has %v, want two writes", writes)
			}
			return nil
		})
	})

	t.Run("a user has no rights of the administrator's", func(t *testing.T) {
		_, err := kubernetes.NewForConfigOrDie(env.AsUser("dev")).CoreV1().Pods(corev1.NamespaceAll).List(t.Context(), metav1.ListOptions{})
		if !apierrors.IsForbidden(err) {
			t.Errorf("listing pods gave %v", err)
		}
	})
}

func TestRepoOverHTTP(t *testing.T) {
	repo := harness.NewRepo(t)
	repo.Push(t, harness.Files{"a/b.yaml": "first"})
	tip := repo.ForcePush(t, harness.Files{"a/b.yaml": "second"}, "README.md")
	if got, err := repo.Read(t, "main", "a/b.yaml"); got != "second" || len(repo.Commits(t, "main")) != 2 {
		t.Errorf("read %q, %v after %v", got, err, repo.Commits(t, "main"))
	}

	url, git := repo.Serve(t), harness.Command{Path: "git", Dir: repo.Clone}
	git.Run(t, "push", url, "main:copy").Want(t, 0)
	git.Run(t, "ls-remote", url, "copy").Want(t, 0, tip)
	if !slices.Equal(repo.Commits(t, "copy"), repo.Commits(t, "main")) {
		t.Errorf("the pushed branch has %v", repo.Commits(t, "copy"))
	}
	repo.SetDown(true)
	git.Run(t, "ls-remote", url).Want(t, 128, "503")
}

func TestBinary(t *testing.T) {
	harness.Turndown(t, "version").Want(t, 0, "turndown ")
}

func TestSavedSettingsStayInTheTestsOwnFolder(t *testing.T) {
	own := filepath.Dir(t.TempDir())
	for _, variable := range []string{"GIT_CONFIG_GLOBAL", "KUBECONFIG"} {
		if path := (harness.Command{Path: "printenv"}).Run(t, variable).Want(t, 0).Stdout; !strings.HasPrefix(path, own) {
			t.Errorf("%s is %s", variable, path)
		}
	}
}
