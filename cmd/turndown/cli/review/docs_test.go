package review_test

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/cmd/turndown/cli/review"
	"github.com/turndown-gitops/turndown/manifests"
	"github.com/turndown-gitops/turndown/sync/render"
)

const root = "../../../.."

// mistakes leaves out the warnings that only say what an example is there to show, or that time has passed.
func mistakes(t *testing.T, paths review.Paths) (lines []string) {
	t.Helper()
	report, err := review.Check(t.Context(), paths, time.Now())
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	for _, finding := range report.Findings {
		if finding.IsError() || strings.Contains(finding.Message, "most likely refuse") {
			lines = append(lines, finding.String())
		}
	}
	return lines
}

func TestEveryExample(t *testing.T) {
	examples, err := filepath.Glob(root + "/examples/*")
	NewWithT(t).Expect(examples, err).NotTo(BeEmpty())
	for _, example := range examples {
		t.Run(filepath.Base(example), func(t *testing.T) {
			// Some folders hold alternatives, which share their names.
			alternative := regexp.MustCompile(`duplicate name: (Application|HelmRelease|Kustomization)/`)
			NewWithT(t).Expect(slices.DeleteFunc(mistakes(t, review.Paths{Names: []string{example}}), alternative.MatchString)).To(BeEmpty())
		})
	}
}

func TestConfigReposHaveNoWarnings(t *testing.T) {
	g := NewWithT(t)
	report, err := review.Check(t.Context(), review.Paths{Names: []string{root + "/examples/single-cluster", root + "/examples/fleet"}}, time.Now())
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(report.Lines(render.Warning)).To(BeEmpty())
	g.Expect(report.Paths).To(HaveLen(4))
}

var yamlBlock = regexp.MustCompile("(?ms)^( *)```ya?ml\n(.*?)^ *```$")

func TestEveryYAMLBlockInTheDocs(t *testing.T) {
	blocks := 0
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != "." && !slices.Contains([]string{"docs", "examples", "manifests"}, strings.Split(name, "/")[0]) {
			return fs.SkipDir
		}
		if err != nil || filepath.Ext(name) != ".md" {
			return err
		}
		page, err := os.ReadFile(filepath.Join(root, name))
		for _, match := range yamlBlock.FindAllStringSubmatch(string(page), -1) {
			blocks++
			block := regexp.MustCompile("(?m)^"+match[1]).ReplaceAllString(match[2], "")
			if found := checkBlock(t, block); len(found) > 0 {
				t.Errorf("%s has this block:\n%s\n%s", name, block, strings.Join(found, "\n"))
			}
		}
		return err
	})
	NewWithT(t).Expect(blocks, err).To(BeNumerically(">", 0))
}

func TestCheckBlockFindsMistakes(t *testing.T) {
	for _, block := range []string{
		"a: [", "holidays: {regions: [XX]}", "spec: {windows: [{sleep: noon, wake: '07:00'}]}", "protect: {namespace: [a]}",
		"apiVersion: kubecost.com/v1alpha1\nkind: TurndownSchedule\nmetadata: {name: a}",
		"apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nresource: [a]",
	} {
		NewWithT(t).Expect(checkBlock(t, block)).NotTo(BeEmpty(), block)
	}
}

// checkBlock checks whole objects, kustomizations, and excerpts of a schedule's or policy's spec. Anything else must parse.
func checkBlock(t *testing.T, block string) (found []string) {
	t.Helper()
	check := func(object map[string]any) []string {
		content, err := yaml.Marshal(object)
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		return mistakes(t, review.Paths{Names: []string{"-"}, Stdin: strings.NewReader(string(content))})
	}
	for decoder := yaml.NewDecoder(strings.NewReader(block)); ; {
		var document any
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return found
		} else if err != nil {
			return []string{err.Error()}
		}
		fields, _ := document.(map[string]any)
		apiVersion, _ := fields["apiVersion"].(string)
		if strings.HasPrefix(apiVersion, "kustomize.config.k8s.io/") {
			if err := new(types.Kustomization).Unmarshal([]byte(block)); err != nil {
				return []string{err.Error()}
			}
			return found
		}
		if apiVersion != "" && fields["metadata"] != nil {
			return mistakes(t, review.Paths{Names: []string{"-"}, Stdin: strings.NewReader(block)})
		}
		if spec, ok := fields["spec"].(map[string]any); ok {
			fields = spec
		}
		if kind := kindOfExcerpt(t, fields); kind != "" {
			object := map[string]any{"apiVersion": v1alpha1.GroupVersion.String(), "kind": kind, "metadata": map[string]any{"name": "a"}, "spec": fields}
			found = append(found, slices.DeleteFunc(check(object), func(line string) bool { return strings.Contains(line, "is required") })...)
		}
	}
}

func kindOfExcerpt(t *testing.T, fields map[string]any) string {
	t.Helper()
	for _, kind := range []string{v1alpha1.ScheduleKind, v1alpha1.PolicyKind} {
		schema, err := manifests.Schema(kind)
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		known := 0
		for name := range fields {
			if _, ok := schema.Properties["spec"].Properties[name]; ok {
				known++
			}
		}
		if known > 0 && known == len(fields) {
			return kind
		}
	}
	return ""
}
