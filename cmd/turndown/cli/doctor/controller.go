package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/cmd/turndown/cli/restore"
)

// Settings are values of the flags of `run`, by name.
type Settings map[string]string

// containerSettings reads the settings that stand in a container's own spec.
func containerSettings(container corev1.Container) Settings {
	settings := Settings{}
	for _, variable := range container.Env {
		if name, ours := strings.CutPrefix(variable.Name, "TURNDOWN_"); ours && variable.ValueFrom == nil {
			settings[strings.ToLower(strings.ReplaceAll(name, "_", "-"))] = strings.ReplaceAll(variable.Value, "$$", "$")
		}
	}
	for i, arg := range container.Args {
		flag, isFlag := strings.CutPrefix(arg, "--")
		name, value, hasValue := strings.Cut(flag, "=")
		if !hasValue && i+1 < len(container.Args) {
			value = container.Args[i+1]
		}
		if isFlag {
			settings[name] = value
		}
	}
	return settings
}

// controllerContainer is the one that runs `turndown run`, whatever sidecars stand before it.
func controllerContainer(deployment *appsv1.Deployment) corev1.Container {
	containers := deployment.Spec.Template.Spec.Containers
	return containers[max(0, slices.IndexFunc(containers, func(c corev1.Container) bool { return slices.Contains(c.Args, "run") }))]
}

func (e *exam) findController(ctx context.Context) (*appsv1.Deployment, error) {
	var list appsv1.DeploymentList
	err := e.Client.List(ctx, &list, client.InNamespace(e.SystemNamespace), client.MatchingLabels{"app.kubernetes.io/name": "turndown"})
	// The page's Deployment has the same label, but its pods do not.
	list.Items = slices.DeleteFunc(list.Items, func(d appsv1.Deployment) bool {
		return d.Spec.Template.Labels["app.kubernetes.io/name"] == "turndown-ui"
	})
	if err != nil || len(list.Items) == 0 {
		return nil, err
	}
	return &list.Items[0], nil
}

// settings are the installed controller's, under those that doctor was given.
func (e *exam) settings() (Settings, error) {
	deployment, err := e.controller()
	if err != nil || deployment == nil {
		return e.Settings, err
	}
	settings := containerSettings(controllerContainer(deployment))
	maps.Copy(settings, e.Settings)
	return settings, nil
}

// inPod is the command that runs doctor with the controller's own network, identity and variables.
func (e *exam) inPod() string {
	return fmt.Sprintf("kubectl -n %s exec deploy/turndown -- /turndown doctor", e.SystemNamespace)
}

func (e *exam) running(ctx context.Context) ([]Result, error) {
	holder, err := restore.LeaseHolder(ctx, e.Client, e.SystemNamespace)
	if err != nil {
		return nil, err
	} else if holder != "" {
		return []Result{ok("%s leads", holder)}, nil
	}
	deployment, err := e.controller()
	if err != nil {
		return nil, err
	}
	result := Result{Status: Failure}
	switch {
	case deployment == nil:
		result.Message = "no controller is installed in the namespace " + e.SystemNamespace
		result.Cure = "turndown manifests --image IMAGE | kubectl apply --server-side -f -, or name its namespace with --system-namespace"
	case ptr.Deref(deployment.Spec.Replicas, 1) == 0:
		result.Message = "the controller is scaled to zero, so nothing will wake"
		result.Cure = fmt.Sprintf("kubectl -n %s scale deploy/%s --replicas=1", e.SystemNamespace, deployment.Name)
	case containerSettings(controllerContainer(deployment))["leader-elect"] == "false" && deployment.Status.AvailableReplicas > 0:
		result.Status, result.Message = Warning, "the controller runs without leader election, so two may act at once during an update"
		result.Cure = "remove --leader-elect=false"
	default:
		result.Message = fmt.Sprintf("no controller holds the lease (%d pods are available), so nothing will wake",
			deployment.Status.AvailableReplicas)
		result.Cure = fmt.Sprintf("see why with kubectl -n %[1]s describe pods and kubectl -n %[1]s logs deploy/%s",
			e.SystemNamespace, deployment.Name)
	}
	return []Result{result}, nil
}

func (e *exam) serviceAccount() (string, error) {
	deployment, err := e.controller()
	if err != nil || deployment == nil {
		return "turndown", err
	}
	return cmp.Or(deployment.Spec.Template.Spec.ServiceAccountName, "default"), nil
}
