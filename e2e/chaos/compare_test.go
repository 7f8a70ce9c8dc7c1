package chaos

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/diff"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/fakecloud"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

// compare returns every way in which the cluster differs from the model.
func (s *story) compare() error {
	errs := []error{s.compareReport(), s.comparePools(), s.compareDatabase(), s.compareCampus(), s.compareResidents()}
	for _, w := range s.model.workloads {
		if err := s.compareWorkload(w); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", w, err))
		}
	}
	return errors.Join(errs...)
}

func (s *story) compareReport() error {
	report, err := s.repo.Read(s.t, harness.StatusBranch, fakecloud.ClusterName+"/status.yaml")
	if err == nil && !strings.Contains(report, s.commit) {
		err = fmt.Errorf("the report lacks commit %s:\n%s", s.commit, report)
	}
	if err != nil {
		return err
	}
	var live v1alpha1.TurndownScheduleList
	if err := s.env.Client.List(s.t.Context(), &live); err != nil {
		return err
	}
	have, want := map[string]v1alpha1.Window{}, map[string]v1alpha1.Window{}
	for _, schedule := range live.Items {
		if schedule.Name != previewName {
			have[schedule.Name] = schedule.Spec.Windows[0]
		}
	}
	for _, schedule := range s.model.schedules {
		if !schedule.removed {
			want[schedule.name()] = schedule.window
		}
	}
	if !maps.Equal(have, want) {
		return fmt.Errorf("the cluster has the schedules %v, and Git %v", have, want)
	}
	return nil
}

func (s *story) compareWorkload(w *workload) error {
	live, err := s.read(w)
	if err != nil {
		return err
	}
	asleep, size := s.model.sleeps(w)
	if asleep && w.contested() {
		return nil
	}
	want := s.original[w].DeepCopy()
	setSize(s.t, want, size)
	setImage(s.t, want, w.image())

	annotations := live.GetAnnotations()
	switch {
	case sizeOf(live) != size:
		return fmt.Errorf("size %d, want %d (asleep: %t); annotations %v", sizeOf(live), size, asleep, annotations)
	case !reflect.DeepEqual(live.Object["spec"], want.Object["spec"]):
		return fmt.Errorf("the spec differs: %s", diff.Diff(want.Object["spec"], live.Object["spec"]))
	case !maps.Equal(live.GetLabels(), want.GetLabels()):
		return fmt.Errorf("labels %v, want %v", live.GetLabels(), want.GetLabels())
	case recorded(live) != (size != w.size):
		return fmt.Errorf("size %d of %d, with the annotations %v", size, w.size, annotations)
	case asleep:
		return nil
	}
	for _, key := range []string{"deployment.kubernetes.io/revision", v1alpha1.SourceAnnotation, v1alpha1.RevisionAnnotation} {
		delete(annotations, key)
	}
	if len(annotations) > 0 {
		return fmt.Errorf("awake with the annotations %v", annotations)
	}
	for _, entry := range live.GetManagedFields() {
		if entry.Manager == v1alpha1.FieldManager {
			return fmt.Errorf("awake, but the next deploy would meet our claim on %s", entry.FieldsV1)
		}
	}
	return nil
}

func (s *story) comparePools() error {
	var errs []error
	allAwake := true
	for name, want := range s.model.pools {
		asleep, sure := s.model.poolSleeps(name)
		allAwake = allAwake && !asleep
		have, _ := s.cloud.Pool(name)
		nodes := s.cloud.Nodes(name)
		if len(have.Suspended) == 0 && len(have.Tags) == 0 {
			have.Suspended, have.Tags = nil, nil
		}
		switch {
		case !sure:
		case asleep && (have.Size != 0 || len(nodes) != 0):
			errs = append(errs, fmt.Errorf("pool %s should sleep, but is %+v with the nodes %v", name, have, nodes))
		case !asleep && (!reflect.DeepEqual(have, want) || len(nodes) != int(want.Size)):
			errs = append(errs, fmt.Errorf("pool %s is %+v with the nodes %v, want %+v", name, have, nodes, want))
		}
	}
	if allAwake {
		errs = append(errs, s.poolLeftovers())
	}
	return errors.Join(errs...)
}

func (s *story) poolLeftovers() error {
	var records corev1.ConfigMapList
	var nodes corev1.NodeList
	errs := []error{
		s.env.Client.List(s.t.Context(), &records, client.MatchingLabels{v1alpha1.RecordLabel: "pool"}),
		s.env.Client.List(s.t.Context(), &nodes),
	}
	for _, record := range records.Items {
		errs = append(errs, fmt.Errorf("the pool record %s is left: %v", record.Name, record.Data))
	}
	for _, node := range nodes.Items {
		if node.Spec.Unschedulable {
			errs = append(errs, fmt.Errorf("node %s is still cordoned", node.Name))
		}
	}
	return errors.Join(errs...)
}

// trespass fails the story if the controller has done what nothing can make good.
func (s *story) trespass() {
	for _, write := range s.env.ControllerWrites(s.t, s.started) {
		protected := write.Namespace == harness.SystemNamespace || slices.ContainsFunc(s.model.workloads, func(w *workload) bool {
			return w.protected && w.namespace == write.Namespace && w.name == write.Name
		})
		if write.Resource == "deployments" && protected {
			s.t.Fatalf("the controller wrote to a protected workload: %s", write)
		}
	}
	if nodes := s.cloud.Nodes(protectedPool); !slices.Equal(nodes, s.protectedNodes) {
		s.t.Fatalf("the protected pool has the nodes %v, and had %v", nodes, s.protectedNodes)
	}
	harness.Check(s.t, s.losses())
	s.trespassOnDatabases()
	s.controllers.checkLogs()
}

func recorded(obj *unstructured.Unstructured) bool {
	_, found := obj.GetAnnotations()[v1alpha1.SavedAnnotation]
	return found
}
