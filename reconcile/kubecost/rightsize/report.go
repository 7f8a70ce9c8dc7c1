package rightsize

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

const (
	// The reporter writes each key of this ConfigMap to <cluster>/rightsizing/.
	reportName   = "turndown-rightsizing"
	reportRecord = "report"

	patchHeader = `# Recommended by the cost model. Copy this file beside the workload's kustomization.yaml, and add there:
# patches:
#   - {path: %s, target: {kind: %s, name: %s}}
`
)

// report files a workload's patch, or withdraws it once the workload has those requests.
func (s *Sizer) report(ctx context.Context, target ref, wanted sizing) error {
	if len(wanted.containers) == 0 {
		return nil
	}
	if !wanted.changed {
		return s.setFile(ctx, target.file(), "")
	}
	patch, err := yaml.Marshal(patchFor(target, wanted).Object)
	if err != nil {
		return err
	}
	return s.setFile(ctx, target.file(), fmt.Sprintf(patchHeader, target.file(), target.kind.gvk.Kind, target.Name)+string(patch))
}

// setFile removes the file if content is empty, and writes nothing if it is as wanted.
func (s *Sizer) setFile(ctx context.Context, name, content string) error {
	files := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Namespace: s.SystemNamespace, Name: reportName, Labels: map[string]string{v1alpha1.RecordLabel: reportRecord},
	}}
	err := s.Client.Get(ctx, client.ObjectKeyFromObject(files), files)
	if client.IgnoreNotFound(err) != nil || files.Data[name] == content {
		return client.IgnoreNotFound(err)
	}
	before := files.DeepCopy()
	if files.Data == nil {
		files.Data = map[string]string{}
	}
	files.Data[name] = content
	if content == "" {
		delete(files.Data, name)
	}
	if apierrors.IsNotFound(err) {
		return s.Client.Create(ctx, files, client.FieldOwner(fieldManager))
	}
	return s.Client.Patch(ctx, files, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}),
		client.FieldOwner(fieldManager))
}
