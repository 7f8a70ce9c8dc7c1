package doctor

import (
	"cmp"
	"context"
	"errors"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/turndown-gitops/turndown/reconcile/kube"
)

func TestRivalsAreNamed(t *testing.T) {
	for name, test := range map[string]struct {
		image    string
		replicas int32
		listErr  error
		want     Status
		message  string
	}{
		"an application":   {"shop/web:1", 1, nil, OK, "no sign of"},
		"kube-green":       {"ghcr.io/kube-green/kube-green:0.7", 1, nil, Warning, "kube-green runs as Deployment/ops/tool"},
		"kube-downscaler":  {"ghcr.io/caas-team/py-kube-downscaler:25", 1, nil, Warning, "kube-downscaler runs"},
		"GoKubeDownscaler": {"ghcr.io/caas-team/gokubedownscaler:1", 1, nil, Warning, "GoKubeDownscaler runs"},
		"a stopped rival":  {"ghcr.io/kube-green/kube-green:0.7", 0, nil, OK, "no sign of"},
		"no right to look": {"", 1, apierrors.NewForbidden(appsv1.Resource("deployments"), "", errors.New("no")), Skipped, "forbidden"},
		"a server's fault": {"", 1, errors.New("etcd is down"), Failure, "etcd is down"},
	} {
		tool := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "ops", Name: "tool"}}
		tool.Spec.Replicas, tool.Spec.Template.Spec.Containers = &test.replicas, []corev1.Container{{Image: test.image}}
		builder := fake.NewClientBuilder().WithScheme(kube.Scheme).WithObjects(tool)
		builder.WithIndex(&corev1.ConfigMap{}, "metadata.name", func(o client.Object) []string { return []string{o.GetName()} })
		c := builder.WithInterceptorFuncs(interceptor.Funcs{
			List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
				return cmp.Or(test.listErr, c.List(ctx, list, options...))
			},
		}).Build()
		results, err := (&exam{Options: Options{Client: c, SystemNamespace: "turndown"}}).rivals(t.Context())
		if err != nil {
			results = append(results, unchecked(err))
		}
		want := And(HaveField("Status", test.want), HaveField("Message", ContainSubstring(test.message)))
		NewWithT(t).Expect(results).To(ConsistOf(want), name)
	}
}
