package target

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
)

// Rival is another tool that saves sizes and scales to zero. Where two act on one workload, the second saves a size of zero.
type Rival struct {
	Name string
	// Import is its name for turndown import. It is empty for Kubecost's controller, whose schedules are taken as they are.
	Import string
	// image is a part of its image's name.
	image string
}

var rivals = []*Rival{
	{"kube-green", "kube-green", "kube-green"},
	{"kube-downscaler", "py-kube-downscaler", "kube-downscaler"},
	{"GoKubeDownscaler", "gokubedownscaler", "kubedownscaler"},
	{"Kubecost's cluster-turndown", "", "cluster-turndown"},
	{"Kubecost's cluster controller", "", "kubecost1/cluster-controller"},
}

// RivalOf returns the tool that an image runs, or nil.
func RivalOf(image string) *Rival {
	image = strings.ToLower(image)
	if i := slices.IndexFunc(rivals, func(r *Rival) bool { return strings.Contains(image, r.image) }); i >= 0 {
		return rivals[i]
	}
	return nil
}

// Cure says how to end the conflict.
func (r *Rival) Cure() string {
	if r.Import == "" {
		return "turndown takes over its schedules: follow docs/migrate/kubecost.md"
	}
	return "convert its settings with `turndown import " + r.Import + "` and remove it, or give the two different namespaces"
}

// monitoringNames are what the common tools for metrics, logs, traces and alerts are called, alone or between dashes.
var monitoringNames = []string{
	"prometheus", "alertmanager", "grafana", "thanos", "mimir", "loki", "tempo", "jaeger", "victoria-metrics", "vmagent", "vmalert",
	"kube-state-metrics", "opentelemetry", "otel", "datadog", "newrelic", "dynatrace", "fluentd", "fluent-bit", "opencost", "kubecost",
}

// IsMonitoring reports whether a name, or the name in some labels, is that of a well-known monitoring tool.
func IsMonitoring(name string, set labels.Set) bool {
	names := "-" + name + "-" + set["app.kubernetes.io/name"] + "-" + set["app"] + "-"
	return slices.ContainsFunc(monitoringNames, func(tool string) bool {
		before, after, found := strings.Cut(names, tool)
		return found && strings.HasSuffix(before, "-") && strings.HasPrefix(after, "-")
	})
}
