package report

import (
	"bytes"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/policies/survey"
)

// The list of sleeping workloads is nearly all of a large status.yaml, and a
// YAML library takes a hundred times a document's size in memory. So the list is
// written a batch at a time, and is not read back: no report builds on the last one's.
const (
	sleepingKey   = "sleeping:\n"
	sleepingBatch = 50
)

func encodeSleeping(sleepers []survey.Sleeper) ([]byte, error) {
	if len(sleepers) == 0 {
		return nil, nil
	}
	encoded := []byte(sleepingKey)
	for batch := range slices.Chunk(sleepers, sleepingBatch) {
		items, err := yaml.Marshal(batch)
		if err != nil {
			return nil, err
		}
		encoded = append(encoded, items...)
	}
	return encoded, nil
}

func withoutSleeping(content []byte) []byte {
	var kept []byte
	inList := false
	for line := range bytes.Lines(content) {
		if inList = string(line) == sleepingKey || inList && bytes.ContainsAny(line[:1], "- \n"); !inList {
			kept = append(kept, line...)
		}
	}
	return kept
}
