package record

import (
	"testing"

	. "github.com/onsi/gomega"
)

type sample struct {
	Version int `json:"version"`
	Size    int `json:"size"`
}

func TestOnlyANewerVersionIsRefused(t *testing.T) {
	g, kind := NewWithT(t), Kind{Version: 2}
	var got sample
	g.Expect(kind.Unmarshal([]byte(`{"size": "large", "version": 3}`), &got)).To(MatchError(NewerError(3)))
	g.Expect(got).To(BeZero())
	g.Expect(kind.Unmarshal([]byte(`{"version": 1, "size": 4}`), &got)).To(Succeed())
	g.Expect(got).To(Equal(sample{1, 4}))
	g.Expect(kind.Unmarshal([]byte(`{"version": 2, "size": 5}`), &got)).To(Succeed())
	g.Expect(kind.Unmarshal([]byte(`{"version": 2, "size": "large"}`), &got)).To(MatchError(ContainSubstring("cannot unmarshal")))
}

func TestStoredBytes(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Kind{}.Encode(sample{1, 4})).To(Equal(`{"version":1,"size":4}`))
	g.Expect(Kind{Indent: true}.Encode(sample{1, 4})).To(Equal("{\n  \"version\": 1,\n  \"size\": 4\n}\n"))
}
