package meter

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/policies/prices"
	"github.com/turndown-gitops/turndown/policies/savings"
	"github.com/turndown-gitops/turndown/reconcile/kube/record"
)

// RecordName is the ConfigMap in which the meter keeps its Memory.
const RecordName = "turndown-savings"

// maxMemoryBytes bounds what a record may unpack to.
const maxMemoryBytes = 64 << 20

var recordKind = record.Kind{Label: "savings", Version: 1}

// Memory is what a meter leaves for its successor.
type Memory struct {
	Baseline savings.Baseline `json:"baseline"`
	Quotes   prices.Quotes    `json:"quotes,omitempty"`
	// Ledger is kept only where there are reports. They are in the folder Cluster, and must have it up to Due.
	Cluster string         `json:"cluster,omitempty"`
	Ledger  savings.Ledger `json:"ledger,omitzero"`
	Due     time.Time      `json:"due,omitzero"`
	// Sleep and Nodes are checksums of what slept and of the nodes, by which a successor knows that it has nothing new to write.
	Sleep uint64 `json:"sleep,omitempty,string"`
	Nodes uint64 `json:"nodes,omitempty,string"`
}

// packed is the stored form. Thousands of namespaces would not fit in a ConfigMap as plain JSON.
type packed struct {
	Version int    `json:"version"`
	Gzip    []byte `json:"gzip"`
}

func pack(memory Memory) (packed, error) {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	err := errors.Join(json.NewEncoder(zipped).Encode(memory), zipped.Close())
	return packed{recordKind.Version, out.Bytes()}, err
}

func unpack(object *corev1.ConfigMap) (memory Memory, err error) {
	var stored packed
	if err := recordKind.Decode(object, &stored); err != nil {
		return memory, err
	}
	zipped, err := gzip.NewReader(bytes.NewReader(stored.Gzip))
	if err == nil {
		err = json.NewDecoder(io.LimitReader(zipped, maxMemoryBytes)).Decode(&memory)
	}
	if err != nil {
		return Memory{}, err
	}
	return memory, nil
}

// Recall reads the controller's memory for a command. It is empty where there is none, or the user may not read it.
func Recall(ctx context.Context, c client.Reader, namespace string) Memory {
	object, _ := record.Get(ctx, c, client.ObjectKey{Namespace: namespace, Name: RecordName})
	if object == nil {
		return Memory{}
	}
	memory, _ := unpack(object) // a command can do without
	return memory
}
