package render_test

import (
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"unicode/utf16"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing/object"
	. "github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/sync/render"
)

// files maps names to contents. A content that starts with "-> " is a symbolic link.
type files map[string]string

func (f files) fs() fs.FS {
	checkout := fstest.MapFS{}
	for name, content := range f {
		checkout[name] = &fstest.MapFile{Data: []byte(content)}
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			checkout[name] = &fstest.MapFile{Data: []byte(target), Mode: fs.ModeSymlink}
		}
	}
	return checkout
}

func (f files) write(t *testing.T, dir string) {
	t.Helper()
	NewWithT(t).Expect(os.CopyFS(dir, f.fs())).To(Succeed())
}

func namespace(name string) string {
	return "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: " + name + "\n"
}

func listed(result *render.Result) (objects []string) {
	for _, o := range result.Objects {
		objects = append(objects, fmt.Sprintf("%s %s", o, o.Position))
	}
	return objects
}

func findings(result *render.Result) (lines []string) {
	for _, finding := range result.Findings {
		lines = append(lines, finding.String())
	}
	return lines
}

func TestPlainFolder(t *testing.T) {
	g := NewWithT(t)
	result := render.Path(t.Context(), files{
		"a.yaml":                    "---\n# nothing\n---\n" + namespace("a") + "---\n" + namespace("b") + "---\n",
		"deep/er/c d.YML":           namespace("c"),
		"list.yaml":                 "apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: Namespace, metadata: {name: d}}\n",
		"team/kustomization.yaml":   "resources: [e.yaml]\nlabels: [{pairs: {a: b}}]\n",
		"team/e.yaml":               namespace("e"),
		"team/unused.yaml":          namespace("unused"),
		"part/kustomization.yaml":   "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nnamePrefix: x\n",
		"again.yaml":                "-> a.yaml",
		"deep/loop":                 "-> ..",
		"README.md":                 "{",
		"schema.json":               "{}",
		".gitlab-ci.yml":            "{",
		".github/workflows/pr.yaml": "{",
		"mkdocs.yml":                "site_name: docs\n",
	}.fs(), ".")
	g.Expect(listed(result)).To(Equal([]string{
		"Namespace/a a.yaml:4", "Namespace/b a.yaml:9", "Namespace/c deep/er/c d.YML:1", "Namespace/d list.yaml:4", "Namespace/e team/e.yaml:1",
	}))
	g.Expect(findings(result)).To(ConsistOf(HavePrefix("mkdocs.yml:1: warning: skipped")))
	g.Expect(result.Objects[4].GetAnnotations()).To(BeEmpty())
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {day: \"2026-12-24\", land: \"NO\", at: \"07:00\"}\n---\n"
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(clean + namespace("b"))) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, content := range map[string]string{
		"CRLF":     strings.ReplaceAll(clean+namespace("b"), "\n", "\r\n"),
		"BOM":      "\ufeff---\n" + clean + namespace("b"),
		"UTF-16":   string(wide),
		"unquoted": strings.ReplaceAll(clean, `"`, "") + namespace("b"),
		"anchors": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, annotations: &all {day: '2026-12-24', land: SE}}\n" +
			"data: {<<: *all, land: 'NO', at: '07:00'}\n---\n" + namespace("b"),
	} {
		for _, path := range []string{"all.yaml", "."} {
			t.Run(name+" "+path, func(t *testing.T) {
				g := NewWithT(t)
				result := render.Path(t.Context(), files{"all.yaml": content, "kustomization.yaml": "\ufeffresources:\r\n- all.yaml\r\n"}.fs(), path)
				g.Expect(result.Findings).To(BeEmpty())
				g.Expect(result.Objects).To(HaveLen(2))
				g.Expect(result.Objects[0].Object["data"]).To(Equal(map[string]any{"day": "2026-12-24", "land": "NO", "at": "07:00"}))
			})
		}
	}
}

func aliasBomb() string {
	bomb := namespace("a") + "x0: &x0 [a, a, a, a, a, a, a, a, a]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("x%d: &x%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*x%d,", i-1), 9))
	}
	return bomb
}

func TestRefusals(t *testing.T) {
	first := namespace("a") + "---\n"
	kustomized := func(kustomization string, more files) files {
		more["app/kustomization.yaml"] = kustomization
		return more
	}
	diamonds := files{"l0/kustomization.yaml": "resources: [a.yaml]", "l0/a.yaml": namespace("a"), "app/kustomization.yaml": "resources: [../l40]"}
	for i := 1; i <= 40; i++ {
		diamonds[fmt.Sprintf("l%d/kustomization.yaml", i)] = fmt.Sprintf("resources: [../l%d, ../l%[1]d/]", i-1)
	}
	for name, test := range map[string]struct {
		files files
		want  string
	}{
		"missing path":         {files{"other/a.yaml": first}, "app: no such file or folder"},
		"bad indentation":      {files{"app/a.yaml": first + "spec:\n  a: 1\n  b:\n    c: 2\n   d: 3\ne: 4\n"}, "app/a.yaml:10: invalid YAML: did not find expected key: check the indentation"},
		"tab":                  {files{"app/a.yaml": first + "spec:\n\ta: 1\nb: 2\n"}, "app/a.yaml:7: invalid YAML: found character that cannot start any token: indent with spaces"},
		"unquoted star":        {files{"app/a.yaml": first + "a: 1\nnamespaces: [*]\nb: 2\n"}, "app/a.yaml:7: invalid YAML: did not find expected alphabetic or numeric character: quote"},
		"Windows-1252":         {files{"app/a.yaml": first + "a: caf\xe9\nb: 1\n"}, "app/a.yaml:6: invalid YAML: invalid trailing UTF-8 octet: save the file as UTF-8"},
		"no-break space":       {files{"app/a.yaml": first + "a:\u00a01\nb: 2\n"}, "app/a.yaml:6: invalid YAML: a no-break space"},
		"fence":                {files{"app/a.yaml": "```yaml\n" + first}, "app/a.yaml:1: invalid YAML: found character that cannot start any token: remove the Markdown fence"},
		"kind that is no name": {files{"app/a.yaml": strings.Replace(first, "Namespace", "Ｎamespace", 1)}, "app/a.yaml:2: kind"},
		"no separator":         {files{"app/a.yaml": namespace("a") + namespace("b")}, `app/a.yaml:5: "apiVersion" is given twice, first on line 1: put --- between objects`},
		"stray separator":      {files{"app/a.yaml": first + "windows: []\n"}, "app/a.yaml:6: apiVersion is missing"},
		"overwritten":          {files{"app/a.yaml": "oops\n"}, "app/a.yaml:1: not a Kubernetes manifest"},
		"no name":              {files{"app/a.yaml": "apiVersion: v1\nkind: Namespace\nmetadata:\n  Name: a\n"}, `app/a.yaml:3: metadata.name is missing: write "Name" as name`},
		"numeric name":         {files{"app/a.yaml": namespace("2027")}, "app/a.yaml:4: metadata.name must be text"},
		"large file":           {files{"app/a.yaml": strings.Repeat("#", render.MaxFileBytes+1)}, "app/a.yaml: the file is larger than 4 MiB"},
		"many objects":         {files{"app/a.yaml": strings.Repeat(first, 10_001)}, "app/a.yaml:50001: the revision has more than 10,000 objects"},
		"many through bases":   {diamonds, "app/kustomization.yaml:1: the revision has more than 10,000 objects"},
		"alias bomb":           {files{"app/a.yaml": aliasBomb()}, "aliases expand to more than 16 MiB"},
		"anchor in itself":     {files{"app/a.yaml": namespace("a") + "x: &x [*x]\n"}, "app/a.yaml:5: the YAML is nested too deeply"},
		"bomb in a patch":      {kustomized(fmt.Sprintf("patches: [{patch: %q}]", aliasBomb()), files{}), "aliases expand to more than 16 MiB"},
		"bomb in a resource":   {kustomized("resources: [a.yaml]", files{"app/a.yaml": aliasBomb()}), "aliases expand to more than 16 MiB"},
		"link loop":            {files{"app/a.yaml": "-> a.yaml"}, "app/a.yaml: its symbolic links form a loop"},
		"link into .git":       {files{"app/a.yaml": "-> ../.git/config", ".git/config": first}, "app/a.yaml: it leads outside the repository"},
		"missing resource":     {kustomized("resources:\n- a.yaml\n- b.yaml\n", files{"app/a.yaml": first}), "app/kustomization.yaml:3: b.yaml: no such file"},
		"misspelt key":         {kustomized("namePrefix: a\nresource: [a.yaml]\n", files{}), `app/kustomization.yaml:2: invalid Kustomization: unknown field "resource"`},
		"cycle":                {kustomized("resources: [../b]", files{"b/kustomization.yaml": "resources: [../app]"}), "cycle detected"},
		"Helm":                 {kustomized("namePrefix: a\nhelmCharts: [{name: a}]", files{}), "app/kustomization.yaml:2: helmCharts are not rendered"},
		"component":            {kustomized("kind: Component\nnamePrefix: a", files{}), "app: is a kustomize component"},
		"program": {
			kustomized("transformers: [t.yaml]", files{"app/t.yaml": "apiVersion: a/v1\nkind: T\nmetadata:\n  name: t\n  annotations:\n    config.kubernetes.io/function: 'exec: {path: ./t}'\n"}),
			"external plugins disabled",
		},
		"duplicate": {
			kustomized("resources: [a.yaml, b.yaml]", files{"app/a.yaml": first, "app/b.yaml": "\n" + first}),
			"app/b.yaml:5: duplicate name: Namespace/a is already defined at app/a.yaml:4",
		},
		"patch without a target": {
			kustomized("resources: [a.yaml]\npatches: [{path: p.yaml}]", files{"app/a.yaml": first, "app/p.yaml": "\n" + namespace("b")}),
			"app/p.yaml:2: kustomize: no resource matches",
		},
	} {
		t.Run(name, func(t *testing.T) {
			result := render.Path(t.Context(), test.files.fs(), "app")
			g := NewWithT(t)
			g.Expect(findings(result)).To(ContainElement(ContainSubstring(test.want)))
			g.Expect(result.Findings).To(HaveEach(HaveField("Severity", render.Error)))
		})
	}
}

func TestBrokenFileHidesNoOther(t *testing.T) {
	g := NewWithT(t)
	result := render.Path(t.Context(), files{"kustomization.yaml": "resources: [a.yaml, b.yaml]", "a.yaml": "{", "b.yaml": namespace("b")}.fs(), ".")
	g.Expect(findings(result)).To(ConsistOf(HavePrefix("a.yaml:1: invalid YAML")))
	g.Expect(listed(result)).To(ConsistOf("Namespace/b b.yaml:1"))
}

func TestEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	result := render.Path(ctx, files{"a.yaml": namespace("a")}.fs(), ".")
	NewWithT(t).Expect(findings(result)).To(ConsistOf(".: context canceled"))
}

func TestNothingOutsideTheCheckoutIsRead(t *testing.T) {
	outer := t.TempDir()
	files{"outside/a.yaml": namespace("secret"), "outside/kustomization.yaml": "resources: [a.yaml]"}.write(t, outer)
	for name, content := range map[string]files{
		"relative link":    {"a.yaml": "-> ../outside/a.yaml"},
		"absolute link":    {"a.yaml": "-> " + filepath.Join(outer, "outside/a.yaml")},
		"base":             {"kustomization.yaml": "resources: [../outside]"},
		"linked base":      {"kustomization.yaml": "resources: [base]", "base": "-> ../outside"},
		"absolute path":    {"kustomization.yaml": "resources: [" + filepath.Join(outer, "outside/a.yaml") + "]"},
		"generator's file": {"kustomization.yaml": "configMapGenerator: [{name: a, files: [key=../outside/a.yaml]}]"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			dir := filepath.Join(outer, name)
			content.write(t, dir)
			result := render.Path(t.Context(), os.DirFS(dir), ".")
			g.Expect(findings(result)).To(ConsistOf(HaveSuffix("it leads outside the repository")))
			g.Expect(result.Objects).To(BeEmpty())
		})
	}
}

func TestNothingIsFetched(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer server.Close()
	const plugin = "apiVersion: builtin, metadata: {name: a}, kind: "
	for _, kustomization := range []string{
		"resources: [URL]", "Resources: [URL]", "bases: [URL]", "components: [URL]", "crds: [URL]", "configurations: [URL]",
		"resources: [git::URL]", "openapi: {path: URL}", "patches: [{path: URL}]", "patchesStrategicMerge: [URL]",
		"patchesJson6902: [{path: URL, target: {name: a}}]", "replacements: [{path: URL}]",
		"configMapGenerator: [{name: a, files: [key=URL]}]", "secretGenerator: [{name: a, envs: [URL]}]", "secretGenerator: [{name: a, env: URL}]",
		"generators: [URL]", "transformers: [URL]", "validators: [URL]",
		"transformers: ['{" + plugin + "PatchTransformer, Path: URL}']",
		"transformers: ['{" + plugin + "PatchStrategicMergeTransformer, paths: [URL]}']",
		"transformers: ['{" + plugin + "ReplacementTransformer, replacements: [{path: URL}]}']",
		"transformers: ['{" + plugin + "ValueAddTransformer, targetFilePath: URL}']",
		"generators: ['{" + plugin + "ConfigMapGenerator, files: [URL]}']",
	} {
		t.Run(kustomization, func(t *testing.T) {
			result := render.Path(t.Context(), files{
				"app/kustomization.yaml":  "resources: [../base]",
				"base/kustomization.yaml": "namePrefix: a\n" + strings.ReplaceAll(kustomization, "URL", server.URL+"/org/repo"),
			}.fs(), "app")
			g := NewWithT(t)
			g.Expect(findings(result)).To(ConsistOf(MatchRegexp(`^base/kustomization.yaml:\d: remote references are refused`)))
			g.Expect(requests.Load()).To(BeZero())
		})
	}
}

func TestEach(t *testing.T) {
	base := files{"base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": namespace("a")}
	with := func(more files) files {
		for name, content := range base {
			more[name] = content
		}
		return more
	}
	const overlay = "resources: [../../base]"
	for name, test := range map[string]struct {
		files files
		want  []string
	}{
		"plain":         {files{"a/a.yaml": namespace("a"), "b/b.yaml": namespace("b")}, []string{". 2"}},
		"root":          {with(files{"kustomization.yaml": "resources: [base]"}), []string{". 1"}},
		"one tree":      {with(files{"b.yaml": namespace("b")}), []string{". 2"}},
		"overlays":      {with(files{"c/dev/kustomization.yaml": overlay, "c/qa/kustomization.yml": overlay, "mkdocs.yml": "a: b"}), []string{"c/dev 1", "c/qa 1"}},
		"and a loose":   {with(files{"c/dev/kustomization.yaml": overlay, "b.yaml": namespace("b")}), []string{"c/dev 1", ". 1"}},
		"a shared file": {files{"dev/kustomization.yaml": "resources: [../a.yaml]", "a.yaml": namespace("a")}, []string{"dev 1"}},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			var got []string
			for _, result := range render.Each(t.Context(), test.files.fs(), ".") {
				g.Expect(result.Findings).To(BeEmpty())
				got = append(got, fmt.Sprint(result.Path, " ", len(result.Objects)))
			}
			g.Expect(got).To(Equal(test.want))
		})
	}
}

func TestGitTreeRendersAsItsCheckoutDoes(t *testing.T) {
	g := NewWithT(t)
	dir := t.TempDir()
	files{
		"app/a.yaml": namespace("a"), "app/b.yaml": "-> ../shared/b.yaml", "shared/b.yaml": namespace("b"),
		"app/team/kustomization.yaml": "resources: [../../shared/c.yaml]\nconfigMapGenerator: [{name: d, files: [d.bin]}]",
		"app/team/d.bin":              "\xff{", "shared/c.yaml": namespace("c"),
	}.write(t, dir)
	repo, err := git.PlainInit(dir, false)
	g.Expect(err).NotTo(HaveOccurred())
	worktree, err := repo.Worktree()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(worktree.AddGlob(".")).To(Succeed())
	hash, err := worktree.Commit("Add", &git.CommitOptions{Author: &object.Signature{Name: "test"}})
	g.Expect(err).NotTo(HaveOccurred())
	commit, err := repo.CommitObject(hash)
	g.Expect(err).NotTo(HaveOccurred())
	tree, err := commit.Tree()
	g.Expect(err).NotTo(HaveOccurred())

	result := render.Path(t.Context(), render.GitTree(tree), "app")
	g.Expect(result.Findings).To(BeEmpty())
	g.Expect(listed(result)).To(And(HaveLen(4), Equal(listed(render.Path(t.Context(), os.DirFS(dir), "app")))))
	g.Expect(findings(render.Path(t.Context(), render.GitTree(tree), "app/none/more"))).To(ConsistOf("app/none/more: no such file or folder"))
}

func FuzzText(f *testing.F) {
	f.Add(namespace("a") + "x: &x {a: [1, 2.5, 2026-12-24]}\ny: {<<: [*x], b: *x}\n")
	f.Add("kind: List\nitems: [1, {kind: List, items: }]\n---\n[")
	f.Fuzz(func(t *testing.T, content string) {
		for _, o := range render.Text(t.Context(), "a.yaml", []byte(content)).Objects {
			o.DeepCopy() // panics on a value that JSON cannot hold
			if at := o.Locate("y.a[1]"); at.Line < 1 {
				t.Errorf("%s is at %s", o, at)
			}
		}
	})
}
