package kustomize

import (
	"testing"

	. "github.com/onsi/gomega"
)

// This package has no TestMain, so its child would run these tests again, and start a child of its own.
func TestAProgramThatCannotServeStartsNoChild(t *testing.T) {
	var p Process
	defer p.Stop()
	_, err := p.Build(t.Context(), &Request{})
	NewWithT(t).Expect(err).To(MatchError(errCannotServe))
}
