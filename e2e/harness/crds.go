package harness

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// CRD is a definition in another project's Go module.
type CRD struct{ module, file string }

// The CRDs of Flux and Argo CD.
var (
	FluxKustomization = CRD{
		"github.com/fluxcd/kustomize-controller@v1.9.6", "config/crd/bases/kustomize.toolkit.fluxcd.io_kustomizations.yaml",
	}
	FluxGitRepository = fluxSource("gitrepositories")
	FluxOCIRepository = fluxSource("ocirepositories")
	FluxBucket        = fluxSource("buckets")
	ArgoApplication   = argo("application")
	ArgoProject       = argo("appproject")
)

// The CRDs of Karpenter and of its kwok provider.
var (
	KarpenterNodePool    = karpenter("pkg/apis/crds/karpenter.sh_nodepools.yaml")
	KarpenterNodeClaim   = karpenter("pkg/apis/crds/karpenter.sh_nodeclaims.yaml")
	KarpenterNodeOverlay = karpenter("pkg/apis/crds/karpenter.sh_nodeoverlays.yaml")
	KarpenterNodeClass   = karpenter("kwok/apis/crds/karpenter.kwok.sh_kwoknodeclasses.yaml")
)

// The version is the one in e2e/tools/modules/karpenter.
func karpenter(file string) CRD { return CRD{"sigs.k8s.io/karpenter@v1.14.1", file} }

func argo(resource string) CRD {
	return CRD{"github.com/argoproj/argo-cd/v3@v3.5.13", "manifests/crds/" + resource + "-crd.yaml"}
}

func fluxSource(resource string) CRD {
	return CRD{"github.com/fluxcd/source-controller@v1.9.6", "config/crd/bases/source.toolkit.fluxcd.io_" + resource + ".yaml"}
}

// Read returns the definition, and downloads its module if need be.
func (c CRD) Read(t T) string {
	t.Helper()
	requireListed(t, network.CRDs, c)
	var downloaded struct{ Dir string }
	result := Command{Path: "go", Dir: t.TempDir()}.Run(t, "mod", "download", "-json", c.module).Want(t, 0)
	Check(t, json.Unmarshal([]byte(result.Stdout), &downloaded))
	text, err := os.ReadFile(filepath.Join(downloaded.Dir, c.file))
	Check(t, err)
	return string(text)
}

// InstallCRDs downloads the CRDs' modules and applies the CRDs.
func (e *Env) InstallCRDs(t T, crds ...CRD) {
	t.Helper()
	for _, crd := range crds {
		e.Apply(t, crd.Read(t))
	}
}

// OpenCRD stands in for another project's CRD.
func OpenCRD(group, version, kind string) string {
	plural := strings.ToLower(kind) + "s"
	if stem, cut := strings.CutSuffix(plural, "cys"); cut {
		plural = stem + "cies"
	}
	return fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[4]s.%[1]s}
spec:
  group: %[1]s
  names: {kind: %[3]s, plural: %[4]s}
  scope: Namespaced
  versions: [{name: %[2]s, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`, group, version, kind, plural)
}
