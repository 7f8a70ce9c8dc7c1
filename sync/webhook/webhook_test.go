package webhook_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/turndown-gitops/turndown/sync/webhook"
)

const (
	body = `{"ref":"refs/heads/main"}`
	// From: printf %s "$body" | openssl dgst -sha256 -hmac shared
	mac = "b0ddf66fdedb79a81422de3179983896ef5afc15dae6ecc660be6cbb814116b2"
)

func TestHandler(t *testing.T) {
	dir := t.TempDir()
	cues := 0
	cue := func(context.Context) error { cues++; return nil }
	if _, err := webhook.NewHandler(dir, cue); err == nil {
		t.Error("a missing secret was accepted")
	}
	setSecret := func(secret string) {
		if err := os.WriteFile(filepath.Join(dir, "webhookSecret"), []byte(secret), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	setSecret("first")
	handler, err := webhook.NewHandler(dir, cue)
	if err != nil {
		t.Fatal(err)
	}
	type headers map[string]string
	github := headers{"X-GitHub-Event": "push", "X-Hub-Signature-256": "sha256=" + mac}
	for name, test := range map[string]struct {
		secret, body string
		headers      headers
		want         int
	}{
		"GitHub":            {"shared\n", body, github, http.StatusAccepted},
		"Gitea":             {"shared", body, headers{"X-Gitea-Event": "push", "X-Gitea-Signature": mac}, http.StatusAccepted},
		"Bitbucket Cloud":   {"shared", body, headers{"X-Event-Key": "repo:push", "X-Hub-Signature": "sha256=" + mac}, http.StatusAccepted},
		"Bitbucket Server":  {"shared", body, headers{"X-Event-Key": "repo:refs_changed", "X-Hub-Signature": "sha256=" + mac}, http.StatusAccepted},
		"GitLab":            {"shared", body, headers{"X-Gitlab-Event": "Push Hook", "X-Gitlab-Token": "shared"}, http.StatusAccepted},
		"a ping":            {"shared", body, headers{"X-GitHub-Event": "ping", "X-Hub-Signature-256": "sha256=" + mac}, http.StatusOK},
		"another body":      {"shared", body + " ", github, http.StatusUnauthorized},
		"a rotated secret":  {"rotated", body, github, http.StatusUnauthorized},
		"a wrong token":     {"shared", body, headers{"X-Gitlab-Event": "Push Hook", "X-Gitlab-Token": "share"}, http.StatusUnauthorized},
		"no signature":      {"shared", body, headers{"X-GitHub-Event": "push"}, http.StatusUnauthorized},
		"an emptied secret": {"\n", body, headers{"X-Gitlab-Event": "Push Hook"}, http.StatusServiceUnavailable},
		"an oversized body": {"shared", strings.Repeat(" ", 25<<20+1), github, http.StatusRequestEntityTooLarge},
	} {
		t.Run(name, func(t *testing.T) {
			setSecret(test.secret)
			cues = 0
			request := httptest.NewRequest(http.MethodPost, "/hook", strings.NewReader(test.body))
			for name, value := range test.headers {
				request.Header.Set(name, value)
			}
			response := httptest.NewRecorder()
			handler.ServeHTTP(response, request)
			if response.Code != test.want || (cues == 1) != (test.want == http.StatusAccepted) {
				t.Errorf("got %d and %d cues, want %d", response.Code, cues, test.want)
			}
		})
	}
}
