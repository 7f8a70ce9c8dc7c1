package hook

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/hooks"
)

func serve(t *testing.T, handler http.HandlerFunc) (host string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func callTo(t *testing.T, host string, capture map[string]string) call {
	hook := v1alpha1.Hook{URL: "http://" + host + "/private-path", Body: `{}`, Capture: capture}
	request, err := hooks.Render(hook, hooks.Values{})
	gomega.NewWithT(t).Expect(err).NotTo(gomega.HaveOccurred())
	return call{hook: hook, request: request, key: "key", allowed: []string{host}}
}

func TestRedirects(t *testing.T) {
	g := gomega.NewWithT(t)
	seen := make(chan string, 10)
	second := serve(t, func(_ http.ResponseWriter, r *http.Request) { seen <- r.Header.Get("Authorization") })
	first := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "http://"+second, http.StatusTemporaryRedirect)
	})
	c := callTo(t, first, nil)
	c.credentials = credentials{authorization: "Bearer t", hosts: []string{first}}

	g.Expect(c.do(t.Context())).Error().To(gomega.MatchError("redirected to " + second + ", which is in no policy's hookHosts"))
	g.Expect(seen).To(gomega.BeEmpty())

	c.allowed = append(c.allowed, second)
	g.Expect(c.do(t.Context())).Error().NotTo(gomega.HaveOccurred())
	g.Expect(seen).To(gomega.Receive(gomega.BeEmpty()), "the Secret does not name the second host")

	c.credentials.hosts = c.allowed
	g.Expect(c.do(t.Context())).Error().NotTo(gomega.HaveOccurred())
	g.Expect(seen).To(gomega.Receive(gomega.Equal("Bearer t")))
}

func TestWhichFailuresAreRetried(t *testing.T) {
	for name, test := range map[string]struct {
		status      int
		reply, want string
		retried     bool
	}{
		"unavailable":     {503, "private reply", "answered 503", true},
		"rate limited":    {429, "", "answered 429", true},
		"bad request":     {400, "private reply", "answered 400", false},
		"redirect loop":   {307, "", "more than 5 times", false},
		"nothing to take": {200, `{"private": 1}`, "has no {.id}", false},
		"huge reply":      {200, strings.Repeat(" ", 2<<20), "at most 1 MiB", false},
	} {
		t.Run(name, func(t *testing.T) {
			g := gomega.NewWithT(t)
			host := serve(t, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Location", "/again")
				w.WriteHeader(test.status)
				_, _ = io.WriteString(w, test.reply)
			})
			_, err := callTo(t, host, map[string]string{"id": "{.id}"}).do(t.Context())
			g.Expect(err).To(gomega.MatchError(gomega.ContainSubstring(test.want)))
			g.Expect(err.Error()).NotTo(gomega.ContainSubstring("private"))
			g.Expect(errors.As(err, &finalError{})).To(gomega.Equal(!test.retried))
		})
	}
}

func TestCredentials(t *testing.T) {
	for name, test := range map[string]struct {
		data map[string]string
		want string
	}{
		"bearer, from a file": {map[string]string{"hosts": "other\r\napi.example\r\n", "bearerToken": "t\n"}, "Bearer t"},
		"basic":               {map[string]string{"hosts": "other, *.example", "username": "u", "password": "p\n"}, "Basic dTpw"},
		"names no host":       {map[string]string{"bearerToken": "t"}, "does not list api.example"},
		"names another host":  {map[string]string{"hosts": "other", "bearerToken": "t"}, "does not list api.example"},
		"no credentials":      {map[string]string{"hosts": "api.example", "token": "t"}, "needs either"},
	} {
		secret := &corev1.Secret{Data: map[string][]byte{}}
		for key, value := range test.data {
			secret.Data[key] = []byte(value)
		}
		c, err := credentialsFrom(secret, &url.URL{Scheme: "https", Host: "api.example"})
		got := c.authorization
		if err != nil {
			got = err.Error()
		}
		gomega.NewWithT(t).Expect(got).To(gomega.ContainSubstring(test.want), name)
	}
}
