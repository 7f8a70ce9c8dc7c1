package decide

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/policies/window"
)

// maxDuration keeps sums of durations and times far from overflow.
const maxDuration = 366 * 24 * time.Hour

// validator gathers every error in an object, so that one run shows them all.
type validator struct{ errs field.ErrorList }

func (v *validator) add(errs field.ErrorList) { v.errs = append(v.errs, errs...) }

// check notes err against a field, and reports whether there was none.
func (v *validator) check(at *field.Path, value string, err error) bool {
	if err != nil {
		v.errs = append(v.errs, field.Invalid(at, value, err.Error()))
	}
	return err == nil
}

func (v *validator) oneOf(at *field.Path, value string, allowed ...string) {
	for _, candidate := range allowed {
		if value == candidate {
			return
		}
	}
	v.check(at, value, fmt.Errorf("must be one of %s%s", strings.Join(allowed, ", "), text.Suggest(value, allowed)))
}

func (v *validator) notNegative(at *field.Path, value int32) {
	if value < 0 {
		v.errs = append(v.errs, field.Invalid(at, value, "must not be negative"))
	}
}

func (v *validator) atMost(at *field.Path, count, limit int) bool {
	if count > limit {
		v.errs = append(v.errs, field.TooMany(at, count, limit))
	}
	return count <= limit
}

func (v *validator) duration(at *field.Path, value string, fallback time.Duration) time.Duration {
	if value == "" {
		return fallback
	}
	parsed, err := time.ParseDuration(value)
	if err != nil || parsed < 0 || parsed > maxDuration {
		v.check(at, value, fmt.Errorf("not a duration from 0s to %.0fh, such as 90s, 15m or 24h", maxDuration.Hours()))
		return fallback
	}
	return parsed
}

func (v *validator) zone(at *field.Path, name string) *time.Location {
	zone, err := window.LoadZone(name)
	if !v.check(at, name, err) {
		return time.UTC // only so that the other fields are checked too
	}
	return zone
}

func (v *validator) moment(at *field.Path, value string) (window.Moment, bool) {
	moment, err := window.ParseMoment(value)
	return moment, v.check(at, value, err)
}

func (v *validator) time(at *field.Path, value string) (time.Time, bool) {
	parsed, err := window.ParseTime(value)
	return parsed, v.check(at, value, err)
}

// between compiles an entry with from and until. It returns nil if that is invalid.
func (v *validator) between(at *field.Path, from, until string, zone *time.Location) window.Source {
	opens, opensOK := v.moment(at.Child("from"), from)
	closes, closesOK := v.moment(at.Child("until"), until)
	if !opensOK || !closesOK {
		return nil
	}
	source, err := window.Between(opens, closes, zone)
	v.check(at.Child("until"), until, err)
	return source
}

// because appends a user's reason to a message.
func because(message, reason string) string {
	if reason == "" {
		return message
	}
	return message + ": " + text.Plain(text.Cut(reason, 200))
}
