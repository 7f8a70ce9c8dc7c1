package apply

import (
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestInventoryVersion1IsReadWhole(t *testing.T) {
	content, err := os.ReadFile("testdata/v1/inventory.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var record corev1.ConfigMap
	if err := yaml.UnmarshalStrict(content, &record); err != nil || record.Name != inventoryName {
		t.Fatal(record.Name, err)
	}
	want := inventory{
		Version: 1, Revision: "4f2a9c1d8e7b6a5f40312c9d8e7f6a5b4c3d2e1f", Digest: "6b86b273ff34fce19d6b804eff5a3f5747ada4eaa22f1d49c01e52ddb7875b4b",
		Objects: []objectID{idOf(serviceAccountKind, "dev", "reader"), idOf(scheduleKind, "", "dev-nights")},
	}
	if got, err := decodeInventory(record.BinaryData[inventoryKey]); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAnUnreadableInventoryIsRefused(t *testing.T) {
	newer, err := inventory{Version: inventoryVersion + 1}.encode()
	if err != nil {
		t.Fatal(err)
	}
	for want, content := range map[string][]byte{"from a newer turndown": newer, "it is damaged": newer[:12]} {
		if _, err := decodeInventory(content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTwoRevisionsOfTenThousandObjectsFit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	// Names that end in a hash compress worst.
	revision := func(hashes int) (ids []objectID) {
		for i := range 10_000 {
			name := "payments-reader-"
			for range hashes {
				name += fmt.Sprintf("%016x", random.Uint64())
			}
			ids = append(ids, idOf(roleBindingKind, fmt.Sprint("preview-", i%500), name))
		}
		return ids
	}
	both := inventory{}.with(revision(4)).with(revision(4))
	encoded, err := both.encode()
	if err != nil {
		t.Fatal(err)
	}
	if decoded, err := decodeInventory(encoded); err != nil || len(decoded.Objects) != 20_000 {
		t.Errorf("got %d objects, %v", len(decoded.Objects), err)
	}
	if _, err := both.with(revision(14)).encode(); err == nil || !strings.Contains(err.Error(), "smaller commits") {
		t.Errorf("past the limit: %v", err)
	}
}
