package nodepool

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

func fixture(t *testing.T, provider string) *corev1.ConfigMap {
	data, err := os.ReadFile(filepath.Join("testdata", "v1", provider+".yaml"))
	NewWithT(t).Expect(err).To(Succeed())
	object := &corev1.ConfigMap{}
	NewWithT(t).Expect(yaml.UnmarshalStrict(data, object)).To(Succeed())
	return object
}

func TestReadsVersion1Whole(t *testing.T) {
	g := NewWithT(t)
	for _, name := range []string{"gke", "eks", "asg", "aks", "karpenter", "karpenter-kept", "capi"} {
		object := fixture(t, name)
		provider, _, _ := strings.Cut(name, "-")
		record := decodeRecord(object)
		g.Expect(record.Err).To(Succeed())
		g.Expect(record.key()).To(Equal(key{v1alpha1.Provider(provider), "fixture"}))
		g.Expect(json.Marshal(record)).To(MatchJSON(object.Data[recordKind.Key()]))
	}
}

func TestRefusesDamagedRecords(t *testing.T) {
	whole := fixture(t, "eks").Data[recordKind.Key()]
	for data, message := range map[string]string{
		"":                               "unexpected end",
		whole[:len(whole)/2]:             "unexpected end",
		`{"version": 2, "saved": "new"}`: "only a newer turndown",
		`{"version": 1, "saved": {}}`:    "saved size",
		strings.Replace(whole, `"size": 3`, `"size": -1`, 1):     "saved size",
		strings.Replace(whole, `"version": 1,`, "", 1):           "lacks a version",
		strings.Replace(whole, `"fixture"`, `"another-pool"`, 1): "its name is not",
	} {
		object := fixture(t, "eks")
		object.Data[recordKind.Key()] = data
		NewWithT(t).Expect(decodeRecord(object).Err).To(MatchError(ContainSubstring(message)), data)
	}
}

func TestRecordNamesAreValidAndDistinct(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringN(1, 255, -1).Draw(t, "name")
		object := key{v1alpha1.ProviderASG, name}.configMap()
		if problems := validation.IsDNS1123Subdomain(object); len(problems) > 0 {
			t.Fatal(object, problems)
		}
		if upper := strings.ToUpper(name); upper != name && object == (key{v1alpha1.ProviderASG, upper}).configMap() {
			t.Fatalf("%q and %q share a record", name, upper)
		}
	})
}

func TestAWakeNeverLowersAPool(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sizes := rapid.SliceOfN(rapid.Int32Range(0, 50), 3, 3).Draw(t, "min, size and max")
		slices.Sort(sizes)
		saved := Settings{Size: sizes[1], Bounds: &Bounds{Min: sizes[0], Max: sizes[2]}}
		now := rapid.Int32Range(0, 60).Draw(t, "now")
		g, want := NewWithT(t), saved.AtLeast(now)
		g.Expect(want.Size).To(Equal(max(now, sizes[1])))
		g.Expect(*want.Bounds).To(Equal(Bounds{Min: sizes[0], Max: max(now, sizes[2])}))
		g.Expect(saved.Bounds.Max).To(Equal(sizes[2]), "the saved settings must not change")
	})
}

func TestPreviousTag(t *testing.T) {
	g := NewWithT(t)
	pool := func(tag string) *Pool { return &Pool{Previous: tag, Settings: Settings{Bounds: &Bounds{Max: 1}}} }
	g.Expect(previous(pool(" 1/5/3\n"), 0, false)).To(Equal(Settings{Size: 3, Bounds: &Bounds{Min: 1, Max: 5}}))
	g.Expect(previous(pool("1/5/3"), 7, true)).To(Equal(Settings{Size: 7, Bounds: &Bounds{Min: 1, Max: 7}}))
	g.Expect(previous(pool("0/0/0"), 2, true)).To(Equal(Settings{Size: 2, Bounds: &Bounds{Max: 2}}))
	for _, lost := range []string{"0/0/0", "1/5", "1/5/3/9", "1/5/x", "4/5/3", "1/2/3", "-1/5/3"} {
		_, err := previous(pool(lost), 0, false)
		g.Expect(err).To(MatchError(errSizeLost), lost)
	}
}
