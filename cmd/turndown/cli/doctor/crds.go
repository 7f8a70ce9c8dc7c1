package doctor

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	ssautils "github.com/fluxcd/pkg/ssa/utils"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/manifests"
	"github.com/turndown-gitops/turndown/policies/text"
)

// crds compares the fields of the installed CRDs with those that this binary knows.
func (e *exam) crds(ctx context.Context) (results []Result, _ error) {
	fail := func(format string, args ...any) {
		results = append(results, Result{Status: Failure, Message: fmt.Sprintf(format, args...), Cure: manifests.ApplyCRDs})
	}
	for _, name := range manifests.CRDNames() {
		var installed apiextensionsv1.CustomResourceDefinition
		err := e.Client.Get(ctx, client.ObjectKey{Name: name}, &installed)
		switch skew := manifests.CompareCRD(&installed); {
		case apierrors.IsNotFound(err):
			fail("%s is not installed, so no sleep starts", name)
		case err != nil:
			return results, err
		case skew.Older():
			fail("%s is older than this version, so no sleep starts: the server drops %s", name, text.Some(skew.Missing))
		case skew.Kubecost:
			fail("%s is Kubecost's: the server drops %s", name, text.Some(skew.Missing))
		case len(skew.Unknown) > 0:
			results = append(results, Result{
				Status: Warning, Cure: "upgrade the CLI and the controller to the CRDs' version",
				Message: fmt.Sprintf("%s is newer than this version, which does not know %s", name, text.Some(skew.Unknown)),
			})
		}
	}
	return orOK(results, "all %d have the fields of this version", len(manifests.CRDNames())), nil
}

// decode returns the objects of some kinds from the shipped manifests.
func decode[T any](yaml []byte, kinds ...string) ([]T, error) {
	objects, err := ssautils.ReadObjects(bytes.NewReader(yaml))
	if err != nil {
		return nil, err
	}
	var found []T
	for _, object := range objects {
		if slices.Contains(kinds, object.GetKind()) {
			var typed T
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed); err != nil {
				return nil, err
			}
			found = append(found, typed)
		}
	}
	return found, nil
}
