package kustomize

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestKustomizeStillWordsItsErrorsAsExpected(t *testing.T) {
	const settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}"
	g, files := NewWithT(t), map[string][]byte{
		"kustomization.yaml":   []byte("{namePrefix: all-, resources: [a, b, pod.yaml]}"),
		"pod.yaml":             []byte("{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {volumes: [{configMap: {name: settings}}]}}"),
		"a/kustomization.yaml": []byte("{namePrefix: a-, resources: [settings.yaml]}"),
		"a/settings.yaml":      []byte(settings),
		"b/kustomization.yaml": []byte("{namePrefix: b-, resources: [settings.yaml]}"),
		"b/settings.yaml":      []byte(settings),
	}
	failure := func() error {
		_, err := (&builder{partSize: partSize}).build(&Request{
			Dir: ".", Files: files,
			Kustomizations: map[string]string{".": "kustomization.yaml", "a": "a/kustomization.yaml", "b": "b/kustomization.yaml"},
		})
		g.Expect(err).To(HaveOccurred())
		return err
	}
	err := failure()
	g.Expect([]bool{isAmbiguous(err), aroseIn(err, "a")}).To(HaveExactElements(true, false), "%v", err)

	files["a/kustomization.yaml"] = []byte("resources: [settings.yaml, settings.yaml]")
	err = failure()
	g.Expect([]bool{isAmbiguous(err), aroseIn(err, "a"), aroseIn(err, "b")}).To(HaveExactElements(false, true, false), "%v", err)
}
