package migrate

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

// caller calls Kubecost's routes.
type caller struct{ address, token string }

// call takes the route as "METHOD /path", and returns the body of a reply with the wanted status.
func (c caller) call(t *testing.T, route, body string, status int) string {
	t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+c.address+path, strings.NewReader(body))
	harness.Check(t, err)
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := http.DefaultClient.Do(request)
	harness.Check(t, err)
	reply, err := io.ReadAll(response.Body)
	harness.Check(t, err)
	harness.Check(t, response.Body.Close())
	if response.StatusCode != status || status != http.StatusOK && !strings.HasPrefix(string(reply), fmt.Sprintf(`{"code":%d,"status":"error","data":"`, status)) {
		t.Fatalf("%s: got %d %s, want %d", route, response.StatusCode, reply, status)
	}
	return string(reply)
}

func tokenOf(t *testing.T, env *harness.Env, account, clusterRole string) string {
	env.Apply(t, fmt.Sprintf(`{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: default, name: %[1]s}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: test-%[1]s},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[2]s}, subjects: [{kind: ServiceAccount, namespace: default, name: %[1]s}]}`, account, clusterRole))
	config, err := env.AsServiceAccount(t.Context(), "default", account)
	harness.Check(t, err)
	return config.BearerToken
}

func TestScheduleRoutes(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, cluster.Options{})
	env.Install(t, "kubecost")
	web := harness.Deployment("dev", "web", 2)
	env.Create(t, harness.Namespace("dev"), web)
	address := harness.FreeAddress(t)
	admin, viewer := caller{address, tokenOf(t, env, "admin", "cluster-admin")}, caller{address, tokenOf(t, env, "viewer", "turndown-schedule-view")}
	env.StartController(t, "--http-addr", address)
	night := harness.Open()
	tonight := fmt.Sprintf(`{"start": %q, "end": %q, "repeat": "daily"}`, night.Sleep, night.Wake)
	const none = `{"code": 200, "status": "success", "data": {}}`

	t.Run("who may call", func(t *testing.T) {
		for _, route := range []string{"POST /schedule", "GET /cancel", "POST /requestsizer/planV2", "POST /requestsizer/apply"} {
			caller{address, ""}.call(t, route, tonight, http.StatusUnauthorized)
			caller{address, "wrong"}.call(t, route, tonight, http.StatusUnauthorized)
			viewer.call(t, route, tonight, http.StatusForbidden)
		}
		caller{address, ""}.call(t, "GET /schedule", "", http.StatusUnauthorized)
		gomega.NewWithT(t).Expect(viewer.call(t, "GET /schedule", "", http.StatusOK)).To(gomega.MatchJSON(none))
		env.RunOnce(t, "--http-auth", "off").Want(t, 2, "token or none")
	})

	t.Run("bad requests change nothing", func(t *testing.T) {
		g := gomega.NewWithT(t)
		for body, want := range map[string]string{
			``:   "the body",
			`{}`: "start and end are required",
			strings.Replace(tonight, "repeat", "repaet", 1):                    "repaet",
			strings.Replace(tonight, "daily", "hourly", 1):                     "spec.repeat",
			`{"start": "tonight", "end": "2020-01-01T01:00:00Z"}`:              "spec.start",
			`{"start": "2020-01-01T00:00:00Z", "end": "2020-01-01T01:00:00Z"}`: "has passed",
		} {
			g.Expect(admin.call(t, "POST /schedule", body, http.StatusBadRequest)).To(gomega.ContainSubstring(want))
		}
		admin.call(t, "POST /schedule", tonight+strings.Repeat(" ", 65<<10), http.StatusRequestEntityTooLarge)
		admin.call(t, "PUT /schedule", tonight, http.StatusMethodNotAllowed)
		admin.call(t, "GET /other", "", http.StatusNotFound)
		admin.call(t, "GET /cancel", "", http.StatusNotFound)
	})

	t.Run("schedule and cancel", func(t *testing.T) {
		g := gomega.NewWithT(t)
		var created struct{ Data map[string]any }
		harness.Check(t, json.Unmarshal([]byte(admin.call(t, "POST /schedule", tonight, http.StatusOK)), &created))
		g.Expect(created.Data).To(gomega.And(
			gomega.HaveLen(7), gomega.HaveKeyWithValue("current", "scaleup"), gomega.HaveKeyWithValue("scaleUpTime", night.Wake),
			gomega.HaveKey("scaleDownId"), gomega.HaveKey("scaleUpID"), gomega.HaveKey("scaleDownTime"),
			gomega.HaveKeyWithValue("scaleUpMetadata", map[string]any{"type": "scaleup", "repeat": "daily"})))
		env.AwaitReplicas(t, web, 0)
		g.Expect(viewer.call(t, "GET /schedule", "", http.StatusOK)).To(gomega.ContainSubstring(created.Data["scaleUpID"].(string)))

		g.Expect(admin.call(t, "GET /cancel", "", http.StatusOK)).To(gomega.MatchJSON(`{"code": 200, "status": "success", "data": ""}`))
		env.AwaitReplicas(t, web, 2)
		g.Expect(admin.call(t, "GET /schedule", "", http.StatusOK)).To(gomega.MatchJSON(none))
	})

	t.Run("cancel keeps a schedule that Git owns", func(t *testing.T) {
		g := gomega.NewWithT(t)
		schedule := annotate(named("from-git"), v1alpha1.SourceAnnotation, "nights.yaml")
		schedule.Spec = v1alpha1.ScheduleSpec{Start: night.Sleep, End: night.Wake, Repeat: v1alpha1.RepeatDaily}
		env.Create(t, schedule)
		env.AwaitReplicas(t, web, 0)
		admin.call(t, "POST /cancel", "", http.StatusOK)
		env.AwaitReplicas(t, web, 2)
		env.Get(t, schedule)
		g.Expect(schedule.DeletionTimestamp).To(gomega.BeNil())
		var overrides v1alpha1.TurndownOverrideList
		harness.Check(t, env.Client.List(t.Context(), &overrides))
		g.Expect(overrides.Items).To(gomega.ConsistOf(gomega.HaveField("Spec.Until", night.Wake)))

		start, _ := time.Parse(time.RFC3339, night.Sleep)
		harness.Eventually(t, func() error {
			reply := viewer.call(t, "GET /schedule", "", http.StatusOK)
			return unless(strings.Contains(reply, `"current":"scaledown"`) && strings.Contains(reply, harness.Moment(start.Add(24*time.Hour))), reply)
		})
	})
}
