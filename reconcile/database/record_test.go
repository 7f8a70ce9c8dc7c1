package database

import (
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestARecordThatCannotBeTrustedIsRefused(t *testing.T) {
	g := NewWithT(t)
	fixture, err := os.ReadFile("testdata/v1/rds.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	decode := func(old, replacement string) error {
		object := &corev1.ConfigMap{}
		g.Expect(yaml.Unmarshal([]byte(strings.Replace(string(fixture), old, replacement, 1)), object)).To(Succeed())
		return decodeRecord(object).Err
	}
	g.Expect(decode("", "")).To(Succeed())
	g.Expect(decode(`"version": 1`, `"version": 2, "phase": 7`)).To(MatchError(ContainSubstring("only a newer turndown")))
	g.Expect(decode(`"version": 1,`, "")).To(MatchError(ContainSubstring("lacks a version")))
	g.Expect(decode(`"name": "rds-fixture"`, `"name": "prod"`)).To(MatchError(ContainSubstring("its name is not")))
	g.Expect(decode("{\n", "[\n")).To(HaveOccurred())
}

func TestAClusterNameMustFitALabel(t *testing.T) {
	for name, fits := range map[string]bool{"dev-eu_1": true, "default": false, "": false, "Dev": false, "dev.eu": false, strings.Repeat("a", 64): false} {
		if err := CheckClusterName(name); (err == nil) != fits {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func TestAWatchedRecordOpens(t *testing.T) {
	g := NewWithT(t)
	fixture, err := os.ReadFile("testdata/v1/azure-postgres-watched.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	object := &corev1.ConfigMap{}
	g.Expect(yaml.Unmarshal(fixture, object)).To(Succeed())
	r := decodeRecord(object)
	g.Expect(r.Err).To(Succeed())
	g.Expect(r.Phase).To(BeEquivalentTo("Awake"))
	g.Expect(r.WatchUntil.String()).To(Equal("2027-01-05 08:40:00 +0000 UTC"))
}
