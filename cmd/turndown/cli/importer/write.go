package importer

import (
	"fmt"
	"io"
	"strings"

	"sigs.k8s.io/yaml"
)

// WriteYAML writes one file for a config repo. The warnings head it as
// comments, so that whoever reviews it sees them.
func (r *Result) WriteYAML(w io.Writer) error {
	var file strings.Builder
	for _, warning := range r.Warnings {
		fmt.Fprintf(&file, "# warning: %s: %s\n", warning.Object, warning.Message)
	}
	var objects []any
	for _, policy := range r.Policies {
		objects = append(objects, policy)
	}
	for _, schedule := range r.Schedules {
		objects = append(objects, schedule)
	}
	for _, schedule := range r.LocalSchedules {
		objects = append(objects, schedule)
	}
	for i, object := range objects {
		document, err := yaml.Marshal(object)
		if err != nil {
			return err
		}
		if i > 0 {
			file.WriteString("---\n")
		}
		file.Write(document)
	}
	_, err := io.WriteString(w, file.String())
	return err
}
