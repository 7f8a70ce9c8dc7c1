// Command derive writes the files under manifests/ that repeat others: the
// PrometheusRule, and the chart's copy of every object but the controller's Deployment.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/turndown-gitops/turndown/manifests"
)

const header = "# Written by `make generate`. Do not edit.\n"

func main() {
	err := writePrometheusRule()
	if err == nil {
		err = writeChartFiles()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "derive:", err)
		os.Exit(1)
	}
}

func writePrometheusRule() error {
	alerts, err := os.ReadFile("monitoring/alerts.yaml")
	if err != nil {
		return err
	}
	var rule strings.Builder
	rule.WriteString("apiVersion: monitoring.coreos.com/v1\nkind: PrometheusRule\nmetadata:\n  name: turndown\n  namespace: turndown\nspec:\n")
	for line := range strings.Lines(string(alerts)) {
		if strings.TrimSpace(line) != "" {
			rule.WriteString("  " + line)
		}
	}
	return write("monitoring/prometheus-rule.yaml", []byte(rule.String()))
}

// writeChartFiles writes one file for each part of the install, with the objects that the part adds.
func writeChartFiles() error {
	if err := errors.Join(os.RemoveAll("chart/files"), os.Mkdir("chart/files", 0o750)); err != nil {
		return err
	}
	crds, err := build("resources: [../crds]")
	if err != nil {
		return err
	}
	base, err := build("resources: [../base]")
	if err != nil {
		return err
	}
	if err := errors.Join(writePart("crds", crds, resmap.New()), writePart("base", base, crds)); err != nil {
		return err
	}
	for _, component := range manifests.Components() {
		objects, err := build("resources: [../base]\ncomponents: [../components/" + component + "]")
		if err != nil {
			return err
		}
		if err := writePart(component, objects, base); err != nil {
			return err
		}
	}
	return nil
}

func writePart(part string, objects, without resmap.ResMap) error {
	var documents []string
	for _, object := range objects.Resources() {
		_, err := without.GetByCurrentId(object.CurId())
		if inherited := err == nil; inherited || object.GetName() == "turndown" &&
			(object.GetKind() == "Deployment" || object.GetKind() == "Namespace") {
			continue
		}
		document, err := object.AsYAML()
		if err != nil {
			return err
		}
		documents = append(documents, string(document))
	}
	if len(documents) == 0 {
		return nil
	}
	return write(filepath.Join("chart/files", part+".yaml"), []byte(strings.Join(documents, "---\n")))
}

// build reads from the disk, since the embedded files are from before this run.
func build(kustomization string) (_ resmap.ResMap, err error) {
	overlay, err := os.MkdirTemp(".", ".overlay")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(overlay)) }()
	if err := write(filepath.Join(overlay, "kustomization.yaml"), []byte(kustomization)); err != nil {
		return nil, err
	}
	return krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), overlay)
}

func write(file string, content []byte) error {
	return os.WriteFile(file, append([]byte(header), content...), 0o600)
}
