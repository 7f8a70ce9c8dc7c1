package hooks_test

import (
	"encoding/json"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/hooks"
)

func parse(t *testing.T, text string) []v1alpha1.Hook {
	t.Helper()
	var list []v1alpha1.Hook
	if err := yaml.UnmarshalStrict([]byte("["+text+"]"), &list); err != nil {
		t.Fatal(err)
	}
	return list
}

func TestValidate(t *testing.T) {
	const head = `{name: a, at: Sleep, url: "http://h/", `
	for name, test := range map[string]struct{ hooks, want string }{
		"smallest":              {head + `}`, ""},
		"lower-case method":     {head + `method: delete}`, ""},
		"number outside quotes": {head + `body: '{"a":{"n":{{.Workloads}}}}'}`, ""},
		"plain text":            {head + `headers: {content-type: text/plain}, body: 'good night'}`, ""},
		"capture from the sleep": {
			`{name: b, at: Wake, url: "http://h/{{ .Captured.id }}"},` + head + `capture: {id: "{.id}"}}`, ""},
		"capture from a later hook": {
			`{name: b, at: Sleep, url: "http://h/{{ .Captured.id }}"},` + head + `capture: {id: "{.id}"}}`,
			`hooks[0].url: Invalid value: no hook that runs before this one captures "id"`},
		"same name":           {head + `},` + head + `}`, "hooks[1].name: Duplicate"},
		"no name":             {`{at: Sleep, url: "http://h"}`, "hooks[0].name"},
		"unknown event":       {`{name: a, at: Noon, url: "http://h"}`, "hooks[0].at"},
		"unknown method":      {head + `method: CONNECT}`, "hooks[0].method"},
		"no scheme":           {`{name: a, at: Wake, url: "h/x"}`, "must start with http"},
		"password in the URL": {`{name: a, at: Wake, url: "http://u:p@h/x"}`, "use authSecret"},
		"placeholder in host": {`{name: a, at: Wake, url: "http://h.{{ .Cluster }}/x"}`, "path and the query only"},
		"Secret elsewhere":    {head + `authSecret: prod/token}`, "hooks[0].authSecret"},
		"misspelt":            {head + `body: '"{{ .Shedule }}"'}`, "unknown placeholder .Shedule"},
		"function":            {head + `body: '{{ json .Schedule }}'}`, "a name alone"},
		"text outside quotes": {head + `body: '{"a": {{ .Schedule }}}'}`, "inside quotes"},
		"long body":           {head + `body: '"` + strings.Repeat("x", 70000) + `"'}`, "Too long"},
		"Host header":         {head + `headers: {host: other}}`, "hooks[0].headers[host]"},
		"two credentials":     {head + `authSecret: s, headers: {Authorization: x}}`, "cannot be used with authSecret"},
		"broken header":       {head + `headers: {X-A: "a\nb"}}`, "line break"},
		"path without braces": {head + `capture: {id: .id}}`, "in braces"},
		"unclosed path":       {head + `capture: {id: "{.id"}}`, "hooks[0].capture[id]"},
		"captured twice": {
			head + `capture: {id: "{.a}"}}, {name: b, at: Wake, url: "http://h", capture: {id: "{.b}"}}`, "another hook captures"},
	} {
		t.Run(name, func(t *testing.T) {
			g := gomega.NewWithT(t)
			errs := hooks.Validate(parse(t, test.hooks), field.NewPath("hooks"))
			if test.want == "" {
				g.Expect(errs).To(gomega.BeEmpty())
				return
			}
			g.Expect(errs).To(gomega.ConsistOf(gomega.MatchError(gomega.ContainSubstring(test.want))))
		})
	}
}

func TestValuesStayText(t *testing.T) {
	asJSON := v1alpha1.Hook{URL: "http://h/a/{{ .Captured.v }}?q={{ .Captured.v }}", Body: `{"text": "{{ .Captured.v }}"}`}
	asForm := v1alpha1.Hook{URL: "http://h", Body: "text={{ .Captured.v }}\n", Headers: map[string]string{"Content-Type": "application/x-www-form-urlencoded"}}
	for _, value := range []string{"plain", `", "admin": "yes`, "a/b?c=d&e#f", "..", "two\nlines + 100%", `back\`, "{{ .Cluster }}", "größe"} {
		g := gomega.NewWithT(t)
		values := hooks.Values{Captured: map[string]string{"v": value}}
		request, err := hooks.Render(asJSON, values)
		g.Expect(err).NotTo(gomega.HaveOccurred())
		var body map[string]string
		g.Expect(json.Unmarshal([]byte(request.Body), &body)).To(gomega.Succeed())
		g.Expect(body).To(gomega.Equal(map[string]string{"text": value}))
		g.Expect(request.URL.Query()).To(gomega.Equal(url.Values{"q": {value}}))
		g.Expect(request.URL.Path).To(gomega.Equal("/a/" + value))
		g.Expect(request.URL.EscapedPath()).To(gomega.MatchRegexp(`^/a/[^/.][^/]*$`))

		request, err = hooks.Render(asForm, values)
		g.Expect(err).NotTo(gomega.HaveOccurred())
		g.Expect(url.ParseQuery(request.Body)).To(gomega.Equal(url.Values{"text": {value}}))
	}
}

func TestRender(t *testing.T) {
	g := gomega.NewWithT(t)
	hook := v1alpha1.Hook{
		URL: "https://h/x", Headers: map[string]string{"x-why": "{{ .Reason }}"},
		Body: `"{{.Cluster}} {{.Schedule}} {{.Event}} {{.Workloads}} {{.Time}} {{.Until}}"`,
	}
	start := time.Date(2027, 1, 4, 20, 0, 0, 0, time.FixedZone("", 3600))
	values := hooks.Values{Cluster: "c", Schedule: "s", Event: "Sleep", Reason: "Window", Workloads: 3, Time: start, Until: start.Add(time.Hour)}
	request, err := hooks.Render(hook, values)
	g.Expect(err).NotTo(gomega.HaveOccurred())
	g.Expect(request.Method).To(gomega.Equal("POST"))
	g.Expect(request.Header).To(gomega.BeEquivalentTo(map[string][]string{"X-Why": {"Window"}, "Content-Type": {"application/json"}}))
	g.Expect(request.Body).To(gomega.Equal(`"c s Sleep 3 2027-01-04T19:00:00Z 2027-01-04T20:00:00Z"`))

	values.Until = time.Time{}
	g.Expect(hooks.Render(hook, values)).Error().To(gomega.MatchError("body: {{ .Until }} has no value"))
	values.Reason = "a\r\nX-Other: b"
	g.Expect(hooks.Render(hook, values)).Error().To(gomega.MatchError(gomega.ContainSubstring("line break")))
}

func TestCapture(t *testing.T) {
	hook := v1alpha1.Hook{Capture: map[string]string{"id": "{.data.id}"}}
	for reply, want := range map[string]string{
		`{"data": {"id": "abc"}}`:                "abc",
		`{"data": {"id": 12345678901234567890}}`: "12345678901234567890",
	} {
		gomega.NewWithT(t).Expect(hooks.Capture(hook, []byte(reply))).To(gomega.Equal(map[string]string{"id": want}))
	}
	for reply, want := range map[string]string{
		``:                       "not JSON",
		`<html>`:                 "not JSON",
		`null`:                   "has no {.data.id}",
		`{"ok": false}`:          "has no {.data.id}",
		`{"data": {"id": null}}`: "has no {.data.id}",
		`{"data": {"id": "` + strings.Repeat("x", 2000) + `"}}`: "longer than",
	} {
		gomega.NewWithT(t).Expect(hooks.Capture(hook, []byte(reply))).Error().To(gomega.MatchError(gomega.ContainSubstring(want)))
	}
}

func TestHosts(t *testing.T) {
	g := gomega.NewWithT(t)
	hosts := []string{"alerts.example", "*.chat.example", "db.example:443", "[::1]:9093"}
	g.Expect(hooks.ValidateHosts(hosts, field.NewPath("hookHosts"))).To(gomega.BeEmpty())
	g.Expect(hooks.ValidateHosts([]string{"https://a.example", "a.example/x", ""}, field.NewPath("hookHosts"))).To(gomega.HaveLen(3))
	for target, refused := range map[string]string{
		"http://alerts.example:9093/{{ .Schedule }}": "",
		"http://ALERTS.example./":                    "",
		"https://api.chat.example?x":                 "",
		"https://db.example":                         "",
		"http://[::1]:9093/":                         "",
		"http://db.example/":                         "db.example",
		"http://chat.example/":                       "chat.example",
		"http://alerts.example.other.example/":       "alerts.example.other.example",
		"http://other.example/alerts.example":        "other.example",
	} {
		g.Expect(hooks.RefusedHost(hosts, v1alpha1.Hook{URL: target})).To(gomega.Equal(refused), target)
	}
	g.Expect(hooks.RefusedHost(nil, v1alpha1.Hook{URL: "http://a.example"})).To(gomega.Equal("a.example"))
}
