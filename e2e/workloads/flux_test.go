//go:build services

package workloads_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/tools"
)

// flux is the real kustomize-controller. The test hands it artifacts, as source-controller would.
type flux struct {
	*stage
	source         client.Object
	kustomizations []client.Object
	files          fstest.MapFS
	revisions      int
}

func startFlux(s *stage) *flux {
	s.InstallCRDs(s.t, harness.FluxKustomization, harness.FluxGitRepository, harness.FluxOCIRepository, harness.FluxBucket)
	path, err := tools.Find(s.t.Context(), tools.KustomizeController)
	harness.Check(s.t, err)
	harness.Command{Path: path, Kubeconfig: s.Kubeconfig}.Start(s.t, "--metrics-addr=0", "--health-addr=0")
	const kustomization = `
---
{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: %s},
 spec: {interval: 1h, prune: true, path: %[1]s, sourceRef: {kind: GitRepository, name: repo}, %s}}`
	objects := s.create(`{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: repo}, spec: {interval: 1h, url: "https://git.example.com/repo"}}` +
		fmt.Sprintf(kustomization, "schedules", "wait: true") +
		fmt.Sprintf(kustomization, "held", "") +
		fmt.Sprintf(kustomization, "ignoring", "ignore: [{paths: [/spec/replicas], target: {annotationSelector: "+v1alpha1.SavedAnnotation+"}}]"))
	return &flux{stage: s, source: objects[0], kustomizations: objects[1:], files: fstest.MapFS{}}
}

// push makes a new revision, and waits until every Kustomization has applied it and is healthy.
func (f *flux) push(files harness.Files) {
	f.t.Helper()
	for name, text := range files {
		f.files[name] = &fstest.MapFile{Data: []byte(text), Mode: 0o644}
	}
	var artifact bytes.Buffer
	zipped := gzip.NewWriter(&artifact)
	archive := tar.NewWriter(zipped)
	harness.Check(f.t, errors.Join(archive.AddFS(f.files), archive.Close(), zipped.Close()))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(artifact.Bytes()) }))
	f.t.Cleanup(server.Close)

	f.revisions++
	revision := fmt.Sprintf("main@sha1:%040d", f.revisions)
	status := fmt.Appendf(nil, `{"status":{"artifact":{"url":%q,"path":"repo.tar.gz","revision":%q,"digest":"sha256:%x","lastUpdateTime":%q}}}`,
		server.URL, revision, sha256.Sum256(artifact.Bytes()), harness.Moment(time.Now()))
	harness.Check(f.t, f.Client.Status().Patch(f.t.Context(), f.source, client.RawPatch(types.MergePatchType, status)))
	for _, kustomization := range f.kustomizations {
		f.awaitField(kustomization, revision, "status", "lastAppliedRevision")
	}
}

func (f *flux) pushWindow(window v1alpha1.Window, phase v1alpha1.Phase) {
	f.t.Helper()
	f.push(harness.Files{"schedules/nights.yaml": harness.YAML(f.t, harness.Schedule(f.name, window, f.name))})
	f.AwaitPhase(f.t, f.name, phase)
}

func TestServicesKustomizeController(t *testing.T) {
	env := harness.Start(t, cluster.Options{})
	env.Install(t)
	env.StartController(t)
	f := startFlux(newStage(t, env, "shop"))
	held, ignored := harness.Deployment(f.name, "held", 0), harness.Deployment(f.name, "ignored", 0)
	release := func(n int) harness.Files {
		fields := fmt.Sprintf("replicas: 3\n  minReadySeconds: %d", n)
		return harness.Files{"held/web.yaml": manifest(f.name, "held", fields), "ignoring/web.yaml": manifest(f.name, "ignored", fields)}
	}
	runs := func(deployment client.Object, release int, replicas int32) {
		t.Helper()
		f.awaitField(deployment, release, "spec", "minReadySeconds")
		f.has(deployment, replicas)
	}
	first := release(1)
	first["held/removed.yaml"] = manifest(f.name, "removed", "replicas: 2")
	first["schedules/nights.yaml"] = harness.YAML(t, harness.Schedule(f.name, harness.Closed(), f.name))
	f.push(first)

	// The first night takes the field from Flux, and the second must still see that Flux would revert it.
	for night := 1; night <= 2; night++ {
		asBefore := f.snapshot(held)
		f.pushWindow(harness.Open(), v1alpha1.PhaseAsleep)
		delete(f.files, "held/removed.yaml")
		f.push(release(night + 1))
		runs(held, night, 0)
		runs(ignored, night+1, 0)
		if annotations := f.read(ignored).GetAnnotations(); annotations[fluxHold] != "" || strings.Contains(annotations[v1alpha1.SavedAnnotation], "raises") {
			t.Errorf("under an ignore rule, it was held or raised: %v", annotations)
		}

		// Not through Flux, which would deploy the night's release before the wake can be checked.
		f.morning()
		harness.Check(t, asBefore())
		runs(ignored, night+1, 3)
		f.awaitProblem("/removed", "LeftFluxInventory", "will not prune")
		f.has(harness.Deployment(f.name, "removed", 0), 0)

		// By day, Git decides again.
		f.Scale(t, ignored, 7)
		f.pushWindow(harness.Closed(), v1alpha1.PhaseAwake)
		runs(held, night+1, 3)
		runs(ignored, night+1, 3)
	}
}
