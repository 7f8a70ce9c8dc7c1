package scan

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestAKustomizationGetsOnlyTheNewResources(t *testing.T) {
	for before, want := range map[string]string{
		"resources:\n- a\n":                       "resources:\n- x\n- y\n- a\n",
		"resources: # all [ours]\n  # b\n  - a":   "resources: # all [ours]\n  # b\n  - x\n  - y\n  - a",
		"\ufeffresources:\r\n- a\r\n":             "\ufeffresources:\r\n- x\r\n- y\r\n- a\r\n",
		"resources: [a]\n":                        `resources: ["x", "y", a]` + "\n",
		"\ufeffresources: []":                     "\ufeff" + `resources: ["x", "y"]`,
		`{"namespace": "é", "resources": ["a"]}`:  `{"namespace": "é", "resources": ["x", "y", "a"]}`,
		"resources:\nnamespace: a\n":              "resources:\n- x\n- y\nnamespace: a\n",
		"resources:":                              "resources:\n- x\n- y\n",
		"namespace: a":                            "namespace: a\nresources:\n- x\n- y\n",
		"":                                        "resources:\n- x\n- y\n",
		"{namespace: a}\n":                        "",
		"components: &all [a]\nresources: *all\n": "",
	} {
		g := NewWithT(t)
		got, err := withResources(before, []string{"x", "y"})
		g.Expect(got).To(Equal(want), before)
		g.Expect(err != nil).To(Equal(want == ""), before)
	}
}
