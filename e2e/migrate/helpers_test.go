// Package migrate tests hooks, the stand-in for Kubecost's controller and the moves from other tools.
package migrate

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/tools"
)

// file reads a file of the checkout, with pairs of old and new text replaced.
func file(t *testing.T, path string, replacements ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(harness.Root(t), path))
	harness.Check(t, err)
	return strings.NewReplacer(replacements...).Replace(string(content))
}

// A page is a migration page, whose commands are run as they are written.
type page struct {
	text    string
	command harness.Command
}

func openPage(t *testing.T, env *harness.Env, name string) page {
	path := []string{filepath.Dir(harness.Binary(t)), filepath.Dir(harness.Tool(t, tools.Kubectl)), os.Getenv("PATH")}
	return page{file(t, "docs/migrate/"+name+".md"), harness.Command{
		Path: "/bin/sh", Kubeconfig: env.Kubeconfig, Dir: t.TempDir(),
		Env: []string{"PATH=" + strings.Join(path, string(os.PathListSeparator)), "IMAGE=turndown:dev"},
	}}
}

func (p page) step(t *testing.T, number int) harness.Result {
	t.Helper()
	block := regexp.MustCompile(fmt.Sprintf("(?s)\n## %d\\. .*?```sh\n(.*?)```", number)).FindStringSubmatch(p.text)
	if block == nil {
		t.Fatalf("the page has no step %d", number)
	}
	return p.command.Run(t, "-ec", block[1])
}

func annotate[T client.Object](obj T, pairs ...string) T {
	annotations := map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		annotations[pairs[i]] = pairs[i+1]
	}
	obj.SetAnnotations(annotations)
	return obj
}

func running(namespace, name, image string, args ...string) *appsv1.Deployment {
	deployment := harness.Deployment(namespace, name, 1)
	deployment.Spec.Template.Spec.Containers[0].Image = image
	deployment.Spec.Template.Spec.Containers[0].Args = args
	return deployment
}

func daemonSet(namespace, name string) *appsv1.DaemonSet {
	like := harness.Deployment(namespace, name, 1)
	return &appsv1.DaemonSet{ObjectMeta: like.ObjectMeta, Spec: appsv1.DaemonSetSpec{Selector: like.Spec.Selector, Template: like.Spec.Template}}
}

func named(name string) *v1alpha1.TurndownSchedule {
	return &v1alpha1.TurndownSchedule{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func setWindow(t *testing.T, env *harness.Env, schedule string, window v1alpha1.Window) {
	t.Helper()
	env.Patch(t, named(schedule), fmt.Sprintf(`spec: {windows: [{sleep: %q, wake: %q}]}`, window.Sleep, window.Wake))
}

// unless is a check for Eventually, which fails with what it saw.
func unless(ok bool, saw any) error {
	if ok {
		return nil
	}
	return fmt.Errorf("saw %+v", saw)
}

// awaitHook waits for a hook's record to be as wanted.
func awaitHook(t *testing.T, env *harness.Env, name, hook string, wanted func(v1alpha1.HookStatus) bool) *v1alpha1.TurndownSchedule {
	t.Helper()
	schedule := named(name)
	env.Await(t, schedule, func() error {
		for _, record := range schedule.Status.Hooks {
			if record.Name == hook && wanted(record) {
				return nil
			}
		}
		return unless(false, schedule.Status)
	})
	return schedule
}

func succeeded(record v1alpha1.HookStatus) bool { return record.Done && record.Error == "" }

// exampleWindow is the window of the example schedules, and nightless one that is closed today.
const exampleWindow = "{sleep: Mon-Fri 20:00, wake: Mon-Fri 07:00}"

var nightless = fmt.Sprintf("{sleep: %q, wake: %q}", harness.Closed().Sleep, harness.Closed().Wake)
