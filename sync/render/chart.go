package render

import (
	"path"
	"slices"
)

const (
	chartFile    = "Chart.yaml"
	chartMessage = "this is a Helm chart, which turndown does not render: commit the output of `helm template` in its place, " +
		"or move the chart out of the path"
)

func (r *renderer) isChart(dir string) bool {
	content, err := r.tree.read(path.Join(dir, chartFile))
	if err != nil {
		return false
	}
	// A manifest may be called Chart.yaml too, but a chart's own has no kind.
	return !slices.ContainsFunc(r.quietBuild().parseFile(chartFile, content).documents, func(d document) bool {
		key, _ := child(d.node, "kind")
		return key != nil
	})
}
