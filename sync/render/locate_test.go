package render_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/sync/render"
)

var overlay = files{
	"base/kustomization.yaml": "resources: [all.yaml]\nnameSuffix: -eu\n",
	"base/all.yaml": `apiVersion: kubecost.com/v1alpha1
kind: TurndownSchedule
metadata: {name: night}
spec:
  timeZone: UTC
  wakeAhead: 1m
---
apiVersion: kubecost.com/v1alpha1
kind: TurndownSchedule
metadata:
  name: nights
  labels: {app.kubernetes.io/name: shop}
spec:
  timeZone: UTC
  wakeAhead: 1m
  windows:
    - {sleep: "01:00", wake: "02:00"}
    - sleep: "03:00"
      wake: "04:00"
  keepAwake:
    - from: 2027-01-15 18:00:00
  workloads:
    namespaces: [a]
`,
	"dev/zone.yaml": `apiVersion: kubecost.com/v1alpha1
kind: TurndownSchedule
metadata: {name: nights}
spec:
  timeZone: Europe/Berln
`,
	"dev/kustomization.yaml": `namePrefix: dev-
resources: [../base]
patches:
  - path: zone.yaml
  - target: {kind: TurndownSchedule, name: nights}
    patch: |-
      - {op: remove, path: /spec/windows/0}
      - op: add
        path: /spec/windows/-
        value:
          sleep: "05:00"
          wake: "06:00"
      - {op: add, path: /metadata/annotations, value: {a: b}}
  - target: {name: night}
    patch: |-
      kind: TurndownSchedule
      metadata: {name: any}
      spec:
        wakeAhead: 1m
`,
}

func TestLocateThroughKustomize(t *testing.T) {
	g := NewWithT(t)
	result := render.Path(t.Context(), overlay.fs(), "dev")
	g.Expect(result.Findings).To(BeEmpty())
	g.Expect(listed(result)).To(Equal([]string{"TurndownSchedule/dev-night-eu base/all.yaml:1", "TurndownSchedule/dev-nights-eu base/all.yaml:8"}))
	night, nights := result.Objects[0], result.Objects[1]
	for field, want := range map[string]string{
		"metadata.name": "base/all.yaml:11",
		"metadata.labels[app.kubernetes.io/name]": "base/all.yaml:12",
		"metadata.labels.app.kubernetes.io/name":  "base/all.yaml:12",
		"spec":                                    "base/all.yaml:13",
		"spec.timeZone":                           "dev/zone.yaml:5",
		"spec.wakeAhead":                          "base/all.yaml:15",
		"spec.windows[0]":                         "base/all.yaml:18",
		"spec.windows[0].wake":                    "base/all.yaml:19",
		"spec.windows[1].wake":                    "dev/kustomization.yaml:12",
		"spec.keepAwake[0].from":                  "base/all.yaml:21",
		"spec.workloads.selector.matchLabels":     "base/all.yaml:22",
	} {
		g.Expect(nights.Locate(field).String()).To(Equal(want), field)
	}
	g.Expect(night.Locate("spec.timeZone").String()).To(Equal("base/all.yaml:5"))
	g.Expect(night.Locate("spec.wakeAhead").String()).To(Equal("dev/kustomization.yaml:19"))
	g.Expect(nights.UnquotedTime("spec.keepAwake[0].from")).To(Equal("2027-01-15 18:00:00"))
	g.Expect(nights.UnquotedTime("spec.windows[0].wake")).To(BeEmpty())
}

func TestBuiltinKindsStillMergeByKey(t *testing.T) {
	g := NewWithT(t)
	g.Expect(render.Path(t.Context(), overlay.fs(), "dev").Findings).To(BeEmpty()) // a build without the schema comes first
	pod := func(containers string) string {
		return "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec:\n  containers:\n" + containers
	}
	result := render.Path(t.Context(), files{
		"kustomization.yaml": "resources: [a.yaml]\npatches: [{path: p.yaml}]",
		"a.yaml":             pod("  - {name: a, image: a}\n  - {name: b, image: b}\n"),
		"p.yaml":             pod("  - {name: b, image: c}\n"),
	}.fs(), ".")
	g.Expect(result.Objects[0].Object["spec"]).To(HaveKeyWithValue("containers", ConsistOf(HaveKeyWithValue("image", "a"), HaveKeyWithValue("image", "c"))))
}
