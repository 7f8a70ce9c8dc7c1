package sleeprule

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestWhatIsShownOfARecordIsShort(t *testing.T) {
	rule, long := Find(Builtin(), schema.GroupKind{Group: "apps", Kind: "Deployment"}), strings.Repeat("x", 200_000)
	valid := Adopt(rule, "2")
	if parsed := sharedRecord(strings.Replace(valid, "{", `{"schedule":"`+long+`",`, 1), rule); parsed.err != nil || len(parsed.record.Schedule) > 400 {
		t.Errorf("a long name of a schedule is kept whole, or refused: %v", parsed.err)
	}
	if parsed := sharedRecord(strings.Replace(valid, "/spec/replicas", long, 1), rule); parsed.err == nil || len(parsed.err.Error()) > 400 {
		t.Error("a long path is accepted, or shown whole")
	}
}
