package manifests_test

import (
	"os"
	"testing"

	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/manifests"
)

func TestWhichCRDsAreOlder(t *testing.T) {
	type properties = map[string]apiextensionsv1.JSONSchemaProps
	const schedules = "crds/kubecost.com_turndownschedules.yaml"
	compare := func(file string, change func(spec properties)) manifests.Skew {
		var crd apiextensionsv1.CustomResourceDefinition
		content, err := os.ReadFile(file)
		NewWithT(t).Expect(yaml.Unmarshal(content, &crd), err).To(Succeed())
		change(crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties)
		return manifests.CompareCRD(&crd)
	}
	g := NewWithT(t)
	g.Expect(manifests.CRDNames()).To(ContainElements("turndownschedules.kubecost.com", "turndownsummaries.kubecost.com"))
	g.Expect(compare(schedules, func(properties) {})).To(BeZero())

	older := compare(schedules, func(spec properties) { delete(spec["keepAwake"].Items.Schema.Properties, "reason") })
	g.Expect(older).To(Equal(manifests.Skew{Missing: []string{".spec.keepAwake[].reason"}}))
	g.Expect(older.Older()).To(BeTrue())

	newer := compare(schedules, func(spec properties) { spec["later"] = apiextensionsv1.JSONSchemaProps{Type: "string"} })
	g.Expect(newer).To(Equal(manifests.Skew{Unknown: []string{".spec.later"}}))
	g.Expect(newer.Older()).To(BeFalse())

	kubecost := compare("../e2e/migrate/testdata/kubecost-crd.yaml", func(properties) {})
	g.Expect(kubecost.Missing).To(ContainElement(".spec.windows"))
	g.Expect(kubecost.Older()).To(BeFalse())
}
