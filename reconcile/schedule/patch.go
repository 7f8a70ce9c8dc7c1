package schedule

import (
	"encoding/json"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// statusPatch is a merge patch that sets every field of the status but hooks,
// which have a controller of their own. Server-side apply would be refused
// under Kubecost's CRD, and would leave the fields that its controller wrote.
func statusPatch(uid types.UID, status v1alpha1.ScheduleStatus) ([]byte, error) {
	fields := map[string]json.RawMessage{}
	for field := range reflect.TypeFor[v1alpha1.ScheduleStatus]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		fields[name] = nil
	}
	encoded, err := json.Marshal(status)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(encoded, &fields); err != nil {
		return nil, err
	}
	delete(fields, "hooks")

	var patch struct {
		Metadata struct {
			UID types.UID `json:"uid"`
		} `json:"metadata"`
		Status map[string]json.RawMessage `json:"status"`
	}
	patch.Metadata.UID, patch.Status = uid, fields
	return json.Marshal(patch)
}
