package adopt

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/reconcile/kube"
)

const (
	nodeLabel = "cluster-turndown-node"
	nodeTaint = "CriticalAddonsOnly"
	// Pool is the node pool that Kubecost's controller made for itself.
	Pool = "cluster-turndown"
)

var controllerImage = regexp.MustCompile(`kubecost1?/cluster-(controller|turndown)([:@]|$)`)

// Finding is something that Kubecost's controller left.
type Finding struct {
	Object, Message, Cure string
	// Lost is true where only a person can put things right.
	Lost bool
}

// Inspect lists what Kubecost's controller left in the cluster. It writes
// nothing, and returns what it could find even with an error.
func Inspect(ctx context.Context, reader client.Reader, systemNamespace string) ([]Finding, error) {
	i := &inspection{reader: reader}
	err := errors.Join(i.crd(ctx), i.controllers(ctx), i.workloads(ctx))
	err = errors.Join(err, i.nodes(ctx), i.cronJobs(ctx), i.actions(ctx), i.services(ctx, systemNamespace))
	return i.findings, err
}

type inspection struct {
	reader   client.Reader
	findings []Finding
	// slept is true once there is a sign of a sleep that the old controller never ended.
	slept bool
	// installed is true once the old controller's Deployment has been seen, running or not.
	installed bool
}

func (i *inspection) add(f Finding) { i.findings = append(i.findings, f) }

func (i *inspection) crd(ctx context.Context) error {
	crd := &apiextensionsv1.CustomResourceDefinition{}
	if err := i.reader.Get(ctx, client.ObjectKey{Name: kube.Schedules.GroupResource().String()}, crd); err != nil {
		return client.IgnoreNotFound(err)
	}
	if !slices.ContainsFunc(crd.Spec.Versions, hasWindows) {
		i.add(Finding{
			Object:  "CustomResourceDefinition/" + crd.Name,
			Message: "it is Kubecost's, so the server drops every field but start, end and repeat",
			Cure:    "turndown manifests --crds | kubectl apply --server-side --force-conflicts -f - (stored schedules are kept)",
		})
	}
	return nil
}

func hasWindows(version apiextensionsv1.CustomResourceDefinitionVersion) bool {
	return version.Schema != nil && version.Schema.OpenAPIV3Schema != nil &&
		version.Schema.OpenAPIV3Schema.Properties["spec"].Properties["windows"].Type != ""
}

func (i *inspection) controllers(ctx context.Context) error {
	return each(ctx, i.reader, "", func() client.ObjectList { return &appsv1.DeploymentList{} }, func(d *appsv1.Deployment) {
		isOld := func(c corev1.Container) bool { return controllerImage.MatchString(c.Image) }
		if !slices.ContainsFunc(d.Spec.Template.Spec.Containers, isOld) {
			return
		}
		i.installed = true
		if ptr.Deref(d.Spec.Replicas, 1) > 0 {
			i.add(Finding{
				Object:  "Deployment/" + d.Namespace + "/" + d.Name,
				Message: "Kubecost's controller is still running, and acts on the same schedules",
				Cure:    fmt.Sprintf("kubectl -n %s scale deployment %s --replicas=0", d.Namespace, d.Name),
			})
		}
	})
}

func (i *inspection) workloads(ctx context.Context) error {
	all, err := Marked(ctx, i.reader, "")
	for _, marked := range all {
		obj, readErr := read(ctx, i.reader, marked)
		if readErr != nil {
			err = errors.Join(err, client.IgnoreNotFound(readErr))
			continue
		}
		const adoption = "`turndown run` adopts it, and `turndown restore` undoes it now"
		annotations := obj.GetAnnotations()
		switch asleep, unreadable := sleepOf(obj); {
		case unreadable != nil:
			i.slept = true
			i.add(Finding{
				Describe(obj), "Kubecost's controller left it asleep, but " + unreadable.Error(), "correct that annotation, or wake it by hand", true,
			})
		case asleep != nil:
			i.slept = true
			i.add(Finding{Describe(obj), "Kubecost's controller left it asleep; it had " + asleep.String(), adoption, false})
		}
		if _, ok := annotations[safeEvictMark]; ok {
			i.add(Finding{Describe(obj), "Kubecost's controller marked its pods as safe to evict", adoption, false})
		}
		if _, ok := annotations[rolloutMark]; ok {
			i.add(Finding{
				Describe(obj), "its maxUnavailable is lost: Kubecost's controller overwrote it and saved the wrong value",
				"set spec.strategy.rollingUpdate.maxUnavailable from its manifest, then remove the annotation " + rolloutMark, true,
			})
		}
	}
	return err
}

func (i *inspection) nodes(ctx context.Context) error {
	var cordoned []string
	err := each(ctx, i.reader, "", func() client.ObjectList { return &corev1.NodeList{} }, func(node *corev1.Node) {
		if node.Spec.Unschedulable {
			cordoned = append(cordoned, node.Name)
		}
		if node.Labels[nodeLabel] != "true" {
			return
		}
		i.slept = true
		i.add(Finding{
			Object: "Node/" + node.Name, Message: "Kubecost's controller gave it the label " + nodeLabel,
			Cure: fmt.Sprintf("if it is in the pool %s, delete that pool once the others are up; if not, kubectl label node %s %s-",
				Pool, node.Name, nodeLabel),
		})
		if slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == nodeTaint }) {
			i.add(Finding{
				Object: "Node/" + node.Name, Message: "it has the taint " + nodeTaint + ", which Kubecost's controller sets",
				Cure: fmt.Sprintf("kubectl taint node %s %s-", node.Name, nodeTaint),
			})
		}
	})
	for _, name := range cordoned {
		if i.slept {
			i.add(Finding{
				"Node/" + name, "it is cordoned, and Kubecost's controller did not mark its cordons",
				"if nobody else cordoned it, kubectl uncordon " + name, true,
			})
		}
	}
	return err
}

func (i *inspection) cronJobs(ctx context.Context) error {
	if !i.slept {
		return nil
	}
	return each(ctx, i.reader, "", func() client.ObjectList { return &batchv1.CronJobList{} }, func(job *batchv1.CronJob) {
		if ptr.Deref(job.Spec.Suspend, false) && job.Annotations[suspendMark]+job.Annotations[v1alpha1.SavedAnnotation] == "" {
			i.add(Finding{
				"CronJob/" + job.Namespace + "/" + job.Name,
				"it is suspended with no record, which Kubecost's controller left out where spec.suspend was unset",
				"if nobody else suspended it, set spec.suspend to false", true,
			})
		}
	})
}
