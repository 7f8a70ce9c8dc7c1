package sleeprule

import (
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// Argo CD's server-side diff compares its cached copy of an object with a dry run, and takes whatever has gone in
// between for drift. A wake's first write starts such a diff, so the second may change only the managed fields, which
// the diff leaves out. Between the two, the memo of Argo CD's objects is therefore an entry of the managed fields.
const (
	// memoSubresource keeps that entry apart from our claim, with which it is dropped.
	memoSubresource         = "memo"
	managedFields   Pointer = "/metadata/managedFields"
)

func isArgos(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == argoManager }

func isMemo(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == v1alpha1.FieldManager && entry.Subresource == memoSubresource && entry.FieldsV1 != nil
}

// readMemoEntry follows the reading of the annotations.
func (o *Object) readMemoEntry(managed []metav1.ManagedFieldsEntry) {
	if at := slices.IndexFunc(managed, isMemo); at >= 0 && o.memoText == "" {
		gjson.GetBytes(managed[at].FieldsV1.GetRawBytes(), "f:metadata.f:annotations").ForEach(func(key, _ gjson.Result) bool {
			o.memo.Taken = parseMemo(strings.TrimPrefix(key.Str, "f:")).Taken
			return false
		})
	}
	if (o.Record != nil || len(o.claims.ours) > 0) && slices.ContainsFunc(managed, isArgos) {
		o.claims.underArgo = slices.DeleteFunc(slices.Clone(managed), isMemo)
	}
}

// withMemoEntry returns all the managed fields, as a merge patch cannot add to a list.
// The entry owns an annotation that does not exist, whose name is the memo.
func (c claims) withMemoEntry(text string, now time.Time) Value {
	return valueOf(append(slices.Clone(c.underArgo), metav1.ManagedFieldsEntry{
		Manager: v1alpha1.FieldManager, Operation: metav1.ManagedFieldsOperationUpdate, Subresource: memoSubresource,
		APIVersion: c.underArgo[slices.IndexFunc(c.underArgo, isArgos)].APIVersion,
		Time:       new(metav1.NewTime(now)), // the server merges the oldest entries of an object that has many
		FieldsType: "FieldsV1",
		FieldsV1:   metav1.NewFieldsV1(`{"f:metadata":{"f:annotations":{` + string(valueOf("f:"+text)) + `:{}}}}`),
	}))
}

// memoChanges put the step's memo in its place.
func (s Step) memoChanges() []change {
	var changes []change
	switch text := s.memo.encode(); {
	case text == "":
	case s.record == nil && s.object.claims.underArgo != nil:
		changes = append(changes, change{managedFields, s.object.claims.withMemoEntry(text, s.plannedAt)})
	default:
		return []change{{annotation(memoAnnotation), valueOf(text)}}
	}
	if s.object != nil && s.object.memoText != "" {
		changes = append(changes, change{annotation(memoAnnotation), Absent})
	}
	return changes
}
