package scan

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/cmd/turndown/cli/savings"
	"github.com/turndown-gitops/turndown/cmd/turndown/cli/survey"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/scan"
	"github.com/turndown-gitops/turndown/policies/window"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
	"github.com/turndown-gitops/turndown/reconcile/meter"
	"github.com/turndown-gitops/turndown/sync/report/history"
)

// shownMonths is how many of the status branch's months the review repeats.
const shownMonths = 3

// readPast reads what only the review of a cluster with schedules needs.
func (r *reader) readPast(ctx context.Context) error {
	if r.Status != "" {
		if err := r.readStatus(ctx); err != nil {
			return fmt.Errorf("--status: %w", err)
		}
	}
	if r.cluster.HasSchedules = len(r.cluster.Inputs.Schedules) > 0; !r.cluster.HasSchedules {
		return nil
	}
	for _, schedule := range r.cluster.Inputs.Schedules {
		if schedule.Spec.DryRun {
			r.cluster.DryRuns = append(r.cluster.DryRuns, schedule.ID())
		}
	}
	if slices.Sort(r.cluster.DryRuns); r.Status == "" {
		r.unseen = append(r.unseen, "without --status, only the holds that are in force are reviewed")
	}
	for _, o := range decide.NewConfig(r.cluster.Inputs).ActiveOverrides(r.Now) {
		spec := &o.Source.Spec
		isIt := func(h scan.Hold) bool {
			return h.Namespace == o.Source.Namespace && h.By == spec.By && h.Until.Equal(o.Until)
		}
		if !o.Asleep && !slices.ContainsFunc(r.cluster.Holds, isIt) {
			r.cluster.Holds = append(r.cluster.Holds, scan.Hold{
				Namespace: o.Source.Namespace, Schedule: spec.Schedule, By: spec.By, Workloads: spec.Workloads,
				Span: window.Span{From: o.Source.CreationTimestamp.Time, Until: o.Until},
			})
		}
	}
	memory := meter.Recall(ctx, r.Client, r.SystemNamespace)
	r.cluster.Baseline, r.cluster.Quotes = memory.Baseline, memory.Quotes
	r.readDeploys(ctx)
	r.readDisks(ctx)
	return nil
}

func (r *reader) readStatus(ctx context.Context) error {
	branch, err := savings.Read(r.Status)
	if err != nil {
		return err
	}
	var system corev1.Namespace
	_ = r.Client.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &system) // a branch with one cluster does without
	ours := slices.IndexFunc(branch, func(c *history.Cluster) bool { return c.UID() == string(system.UID) })
	switch {
	case ours < 0 && len(branch) > 1:
		return errors.New("none of the clusters in " + r.Status + " is this one, by the UID of the Namespace kube-system")
	case ours < 0 && branch[0].UID() != "":
		r.unseen = append(r.unseen, "the status of "+branch[0].Name+" is taken for this cluster's, though its UID could not be matched")
	}
	cluster := branch[max(0, ours)]
	holds, err := history.ReadHolds(os.DirFS(r.Status), cluster.Name)
	if err != nil {
		return err
	}
	for _, hold := range holds {
		if hold.State == v1alpha1.OverrideAwake {
			r.cluster.Holds = append(r.cluster.Holds, scan.Hold{
				Namespace: hold.Namespace, Schedule: hold.Schedule, By: hold.By, Workloads: workloadsOf(hold.Workloads),
				Span: window.Span{From: hold.From, Until: hold.Until},
			})
		}
	}
	rows := history.Branch{cluster}.Savings(history.Query{By: history.ByCluster, Monthly: true}).Rows
	slices.SortStableFunc(rows, func(a, b history.Row) int { return strings.Compare(a.Month, b.Month) })
	for _, row := range rows[max(0, len(rows)-shownMonths):] {
		r.cluster.Months = append(r.cluster.Months, scan.Month{Month: row.Month, Saved: row.Money, Missed: row.Missed, Currency: row.Currency})
	}
	return nil
}

func workloadsOf(w history.Workloads) *v1alpha1.OverrideWorkloads {
	if w == (history.Workloads{}) {
		return nil
	}
	list := func(joined string) []string { return strings.FieldsFunc(joined, func(r rune) bool { return r == ',' }) }
	selector, _ := metav1.ParseToLabelSelector(w.Selector) // the controller has written it
	return &v1alpha1.OverrideWorkloads{Kinds: list(w.Kinds), Names: list(w.Names), Selector: selector}
}

// readDeploys goes by the objects that a new revision makes. A sleep or a wake makes none.
func (r *reader) readDeploys(ctx context.Context) {
	deployed := map[string]time.Time{}
	for _, resource := range []string{"deployments", "statefulsets", "replicasets", "controllerrevisions"} {
		_, err := survey.List(ctx, r.Config, cache.Options[struct{}]{
			Resource: appsv1.SchemeGroupVersion.WithResource(resource), MetadataOnly: true,
			Trim: func(obj runtime.Object) (struct{}, bool) {
				object := obj.(metav1.Object)
				deployed[object.GetNamespace()] = window.Latest(deployed[object.GetNamespace()], object.GetCreationTimestamp().Time)
				return struct{}{}, false
			},
		})
		if err != nil {
			r.unseen = append(r.unseen, survey.Unseen(err, resource, "no namespace is called abandoned"))
			return
		}
	}
	r.cluster.Deployed = deployed
}

func (r *reader) readDisks(ctx context.Context) {
	disks := map[string][]scan.Disk{}
	_, err := survey.List(ctx, r.Config, cache.Options[struct{}]{
		Resource: corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims"),
		Trim: func(obj runtime.Object) (struct{}, bool) {
			claim := obj.(*corev1.PersistentVolumeClaim)
			size := max(claim.Status.Capacity.Storage().Value(), claim.Spec.Resources.Requests.Storage().Value())
			disks[claim.Namespace] = append(disks[claim.Namespace], scan.Disk{
				Name: claim.Name, GiB: float64(size) / (1 << 30), StorageClass: ptr.Deref(claim.Spec.StorageClassName, ""),
			})
			return struct{}{}, false
		},
	})
	if err != nil {
		r.unseen = append(r.unseen, survey.Unseen(err, "PersistentVolumeClaims", "no disks are listed"))
		return
	}
	r.cluster.Disks = disks
}
