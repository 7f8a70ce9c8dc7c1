package migrate

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/cmd/turndown/cli/importer"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

// Each old tool is set to sleep from about an hour ago until about two hours
// from now, and its page is then followed.
func TestMigrationPages(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, cluster.Options{})
	env.Install(t)
	env.StartController(t)
	sleep := time.Now().UTC().Truncate(time.Hour).Add(-time.Hour)
	wake := sleep.Add(3 * time.Hour)
	expectTimes := func(t *testing.T, schedule string) {
		status := env.AwaitPhase(t, schedule, v1alpha1.PhaseAsleep).Status
		g := gomega.NewWithT(t)
		g.Expect(status.NextScaleUpTime.Time).To(gomega.BeTemporally("==", wake))
		g.Expect(status.NextScaleDownTime.Time).To(gomega.BeTemporally("==", sleep.Add(24*time.Hour)))
	}

	t.Run("kube-green", func(t *testing.T) {
		web, gateway, db := harness.Deployment("green", "web", 2), harness.Deployment("green", "gateway", 2), harness.StatefulSet("green", "db", 1)
		env.Create(t, harness.Namespace("green"), web, gateway, db)
		env.Apply(t, file(t, "e2e/migrate/testdata/sleepinfo-crd.yaml"))
		env.Apply(t, fmt.Sprintf(`{apiVersion: kube-green.com/v1alpha1, kind: SleepInfo, metadata: {name: nights, namespace: green},
  spec: {weekdays: "*", sleepAt: %q, wakeUpAt: %q, excludeRef: [{apiVersion: apps/v1, kind: Deployment, name: gateway}]}}`, sleep.Format("15:04"), wake.Format("15:04")))
		const state = `{apiVersion: v1, kind: Secret, metadata: {name: sleepinfo-nights, namespace: green},
  stringData: {operation-type: %s, original-resource-info: '{"Deployment.apps": {"web": "{}"}}'}}`
		page := openPage(t, env, "kube-green")

		env.Apply(t, fmt.Sprintf(state, "SLEEP"))
		env.Scale(t, web, 0)
		page.step(t, 1).Want(t, 1, "Deployment/green/web", "wakeUpAt")
		env.Apply(t, fmt.Sprintf(state, "WAKE_UP"))
		env.Scale(t, web, 2)

		page.step(t, 1).Want(t, 0, "green-nights")
		page.step(t, 2).Want(t, 0)
		page.step(t, 3).Want(t, 0, "green-nights")
		env.AwaitReplicas(t, web, 0)
		env.AwaitReplicas(t, db, 0)
		expectTimes(t, "green-nights")
		harness.Check(t, env.HasReplicas(t, gateway, 2))
	})

	env.Create(t, harness.Namespace("kube-downscaler"))
	downtime := "Mon-Sun " + sleep.Format("15:04") + "-" + wake.Format("15:04") + " UTC"
	for tool, size := range map[string]string{importer.PyKubeDownscaler: "downtime-replicas", importer.GoKubeDownscaler: "downscale-replicas"} {
		t.Run(tool, func(t *testing.T) {
			downtime := downtime
			if tool == importer.PyKubeDownscaler && wake.Day() != sleep.Day() {
				downtime = "Mon-Sun " + sleep.Format("15:04") + "-24:00 UTC,Mon-Sun 00:00-" + wake.Format("15:04") + " UTC"
			}
			old := running("kube-downscaler", "kube-downscaler", "registry.example/"+tool+":1", "--namespace="+tool, "--default-downtime="+downtime)
			web := annotate(harness.Deployment(tool, "web", 3), "downscaler/original-replicas", "3")
			small := annotate(harness.Deployment(tool, "small", 3), "downscaler/"+size, "1")
			kept := annotate(harness.Deployment(tool, "kept", 3), "downscaler/exclude", "true")
			db := harness.StatefulSet(tool, "db", 3)
			env.Create(t, harness.Namespace(tool), old, web, small, kept, db)
			page := openPage(t, env, tool)

			page.step(t, 1).Want(t, 1, "Deployment/"+tool+"/web", "force-uptime")
			env.Patch(t, web, `metadata: {annotations: null}`)

			page.step(t, 1).Want(t, 0, "downscaler-default")
			page.step(t, 2).Want(t, 0)
			page.step(t, 3).Want(t, 0, "downscaler-default")
			env.AwaitReplicas(t, web, 0)
			env.AwaitReplicas(t, small, 1)
			expectTimes(t, "downscaler-default")
			expectTimes(t, "downscaler-"+tool+"-small")
			harness.Check(t, env.HasReplicas(t, kept, 3))
			harness.Check(t, env.HasReplicas(t, db, 3))
			env.Delete(t, old, web, small, kept, named("downscaler-default"))
		})
	}
}

func TestImportFromFiles(t *testing.T) {
	t.Parallel()
	const info = "apiVersion: kube-green.com/v1alpha1\r\nkind: SleepInfo\r\nmetadata: {name: nights}\r\nspec:\r\n  weekdays: 1-5\r\n  sleepAt: 20:00\r\n  wakeUpAt: 08:00\r\n"
	dir := t.TempDir()
	harness.WriteFiles(t, dir, harness.Files{
		"base/info.yaml": "\uFEFF" + info, "base/kustomization.yaml": "resources: [info.yaml]",
		"dev/kustomization.yaml": "{namespace: dev, resources: [../base]}", "broken.yaml": "kind: SleepInfo\n\tspec: {}\n",
	})
	run := harness.Command{Dir: dir, Stdin: info}.Run
	const want = `apiVersion: kubecost.com/v1alpha1
kind: TurndownSchedule
metadata:
  name: dev-nights
spec:
  windows:
  - sleep: Mon-Fri 20:00
    wake: Mon-Fri 08:00
  workloads:
    kinds:
    - Deployment
    - StatefulSet
    namespaces:
    - dev
`
	g := gomega.NewWithT(t)
	for _, args := range [][]string{{"dev"}, {"-n", "dev", "base/info.yaml"}, {"-n", "dev", "-"}} {
		g.Expect(run(t, append([]string{"import", "kube-green"}, args...)...).Want(t, 0).Stdout).To(gomega.Equal(want))
	}
	var result importer.Result
	harness.Check(t, json.Unmarshal([]byte(run(t, "import", "kube-green", "dev", "-o", "json").Want(t, 0).Stdout), &result))
	g.Expect(result.Schedules).To(gomega.HaveLen(1))

	run(t, "import", "kube-green", "base").Want(t, 1, "names no namespace")
	run(t, "import", "kube-green", "broken.yaml").Want(t, 1, "broken.yaml:")
	run(t, "import", "kube-green", "missing.yaml").Want(t, 1, "missing.yaml")
	run(t, "import", "gokubedownscaler", "dev").Want(t, 1, "found neither")
	run(t, "import", "kube-downscaler").Want(t, 2, "py-kube-downscaler")
}
