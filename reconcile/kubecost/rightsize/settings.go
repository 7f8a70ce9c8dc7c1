package rightsize

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Kubescaler's annotations.
const (
	annotationPrefix    = "request.autoscaling.kubecost.com/"
	enabledAnnotation   = annotationPrefix + "enabled"
	frequencyAnnotation = annotationPrefix + "frequencyMinutes"
	startAnnotation     = annotationPrefix + "scheduleStart"
	windowAnnotation    = annotationPrefix + "recommendationQueryWindow"
	cpuAnnotation       = "cpu." + annotationPrefix + "targetUtilization"
	memoryAnnotation    = "memory." + annotationPrefix + "targetUtilization"
)

const (
	defaultFrequency   = 24 * time.Hour
	defaultWindow      = "2d"
	defaultUtilization = 0.7
)

// settings say whether, when and how a workload is resized.
type settings struct {
	enabled bool
	every   time.Duration
	start   time.Time
	query   query
}

// readSettings disables a workload with a malformed annotation, since a guess could resize it wrongly.
func readSettings(namespace string, annotations map[string]string, enabledByDefault bool) (settings, error) {
	s := settings{
		enabled: enabledByDefault, every: defaultFrequency, query: query{namespace, defaultWindow, defaultUtilization, defaultUtilization},
	}
	var errs error
	read := func(annotation, expected string, parse func(string) bool) {
		if value, ok := annotations[annotation]; ok && !parse(strings.TrimSpace(value)) {
			errs = errors.Join(errs, fmt.Errorf("%s is %q, which is not %s", annotation, value, expected))
		}
	}
	read(enabledAnnotation, "true or false", func(value string) bool {
		enabled, err := strconv.ParseBool(value)
		s.enabled = enabled
		return err == nil
	})
	read(frequencyAnnotation, "a number of minutes", func(value string) bool {
		minutes, err := strconv.ParseUint(value, 10, 24)
		s.every = time.Duration(minutes) * time.Minute
		return err == nil && minutes > 0
	})
	read(startAnnotation, "a time in RFC 3339", func(value string) bool {
		return s.start.UnmarshalText([]byte(value)) == nil
	})
	read(windowAnnotation, "a window such as 2d", func(value string) bool {
		s.query.window = value
		return value != ""
	})
	read(cpuAnnotation, "a fraction above 0 and at most 1", fractionInto(&s.query.cpu))
	read(memoryAnnotation, "a fraction above 0 and at most 1", fractionInto(&s.query.memory))
	if errs != nil {
		return settings{}, errs
	}
	return s, nil
}

func fractionInto(fraction *float64) func(string) bool {
	return func(value string) bool {
		var err error
		*fraction, err = strconv.ParseFloat(value, 64)
		return err == nil && *fraction > 0 && *fraction <= 1
	}
}

// due reports whether a run falls between the last one and now.
func (s settings) due(last, now time.Time) bool {
	if s.start.IsZero() {
		return s.enabled && !now.Before(last.Add(s.every))
	}
	return s.enabled && !now.Before(s.start) && last.Before(s.start.Add(now.Sub(s.start).Truncate(s.every)))
}
