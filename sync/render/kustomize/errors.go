package kustomize

import (
	"path"
	"strings"
)

// Kustomize's errors have no types, so these two go by its words, and a test holds them against the real thing.
// Without them, each mistake in a large repository would take a whole build to report, and that passes the time limit.

// isAmbiguous reports whether a reference has matched several objects.
func isAmbiguous(err error) bool { return strings.Contains(err.Error(), "possible referrals") }

// aroseIn reports whether the error comes from building the kustomization in dir as another's resource.
func aroseIn(err error, dir string) bool {
	return strings.Contains(err.Error(), "recursed accumulation of path '"+path.Join(MountPoint, dir)+"'")
}
