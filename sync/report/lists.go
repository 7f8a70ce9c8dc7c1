package report

import (
	"bytes"
	"errors"
	"slices"

	"github.com/turndown-gitops/turndown/sync/report/history"
)

// Two lists are nearly all of a large status.yaml, and a YAML library takes a
// hundred times a document's size in memory. So they are written a batch at a time.
const (
	schedulesKey = "schedules:\n"
	sleepingKey  = "sleeping:\n"
	listBatch    = 20
)

// encodeLists returns the end of a status.yaml.
func encodeLists(s *status) ([]byte, error) {
	schedules, schedulesErr := encodeList(schedulesKey, s.Schedules)
	if schedules == nil {
		schedules = []byte("schedules: []\n")
	}
	sleeping, sleepingErr := encodeList(sleepingKey, s.Sleeping)
	return append(schedules, sleeping...), errors.Join(schedulesErr, sleepingErr)
}

func encodeList[T any](key string, list []T) ([]byte, error) {
	if len(list) == 0 {
		return nil, nil
	}
	encoded := []byte(key)
	for batch := range slices.Chunk(list, listBatch) {
		items, err := encodeYAML(batch)
		if err != nil {
			return nil, err
		}
		encoded = append(encoded, items...)
	}
	return encoded, nil
}

// withoutSleeping spares reading the longest list back: no report builds on the last one's.
func withoutSleeping(content []byte) []byte { return history.WithoutLists(content, "sleeping") }

// countSleeping counts the items that withoutSleeping has cut out.
func countSleeping(content, without []byte) int {
	item := []byte("\n- ")
	return bytes.Count(content, item) - bytes.Count(without, item)
}
