package decide

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/target"
)

const maxDatabases = 100

type locationForm struct {
	pattern *regexp.Regexp
	mistake string
}

var azureLocation = locationForm{
	regexp.MustCompile(`^(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}(/[\pL\pN_().-]{0,89}[\pL\pN_()-])?$`),
	"not a subscription's ID, or SUBSCRIPTION_ID/RESOURCE_GROUP",
}

// locationForms are strict, as a location becomes part of a host name or a path.
var locationForms = map[v1alpha1.DatabaseProvider]locationForm{
	v1alpha1.ProviderRDS: {regexp.MustCompile(`^[a-z]{2,4}(-[a-z]{1,16}){1,2}-\d{1,2}$`), "not an AWS region, such as eu-west-1"},
	v1alpha1.ProviderCloudSQL: {
		regexp.MustCompile(`^([a-z0-9.-]{1,63}:)?[a-z][a-z0-9-]{0,29}$`), "not the ID of a Google Cloud project, such as acme-dev",
	},
	v1alpha1.ProviderAzurePostgres: azureLocation,
	v1alpha1.ProviderAzureMySQL:    azureLocation,
}

// ValidateDatabase checks an entry of a schedule's databases.
func ValidateDatabase(entry v1alpha1.Database, at *field.Path) field.ErrorList {
	v := &validator{}
	var providers []string
	for _, provider := range slices.Sorted(maps.Keys(locationForms)) {
		providers = append(providers, string(provider))
	}
	v.oneOf(at.Child("provider"), string(entry.Provider), providers...)
	if form, known := locationForms[entry.Provider]; known && !form.pattern.MatchString(entry.Location) {
		v.check(at.Child("location"), entry.Location, errors.New(form.mistake))
	}
	v.databaseGlob(at.Child("name"), entry.Name)
	if entry.Backups != "" {
		v.oneOf(at.Child("backups"), string(entry.Backups), string(v1alpha1.BackupsWeekly), string(v1alpha1.BackupsSkip))
	}
	return v.errs
}

var databaseGlob = regexp.MustCompile(`^[A-Za-z0-9*?\[\]^-]+$`)

func (v *validator) databaseGlob(at *field.Path, glob string) {
	if !databaseGlob.MatchString(glob) {
		v.check(at, glob, errors.New("not a database's name or a glob, such as dev-*: give the name alone, not an ARN, ID or address"))
		return
	}
	v.add(target.ValidateGlob(glob, at))
}

func (s *Schedule) compileDatabases(v *validator, at *field.Path) {
	if entries := s.Source.Spec.Databases; v.atMost(at, len(entries), maxDatabases) {
		for i, entry := range entries {
			v.add(ValidateDatabase(entry, at.Index(i)))
		}
	}
}

func (p *Policy) compileDatabases(v *validator, at *field.Path, globs []string) {
	for i, glob := range globs {
		v.databaseGlob(at.Index(i), glob)
		p.databases = append(p.databases, strings.ToLower(glob))
	}
}

// SelectsDatabase reports whether an entry selects a database. The clouds keep names in lower case, however they were typed.
func SelectsDatabase(entry v1alpha1.Database, ref v1alpha1.DatabaseRef) bool {
	return entry.Covers(ref) && target.Globs{strings.ToLower(entry.Name)}.Match(strings.ToLower(ref.Name))
}

// Databases returns the schedule's entries, unless it is disabled.
func (s *Schedule) Databases() []v1alpha1.Database {
	if s.Source.Spec.Disabled {
		return nil
	}
	return s.Source.Spec.Databases
}

// Database returns the verdict on one database, its tag and its schedules' workloads aside.
func (c *Config) Database(ref v1alpha1.DatabaseRef, now time.Time) Verdict {
	var selecting []*Schedule
	for _, schedule := range c.clusterSchedules {
		if slices.ContainsFunc(schedule.Databases(), func(entry v1alpha1.Database) bool { return SelectsDatabase(entry, ref) }) {
			selecting = append(selecting, schedule)
		}
	}
	for _, policy := range c.Policies {
		if policy.databases.Match(strings.ToLower(ref.Name)) {
			return policy.protect(selecting)
		}
	}
	if len(selecting) == 0 {
		return Verdict{Reason: ReasonNotSelected, Message: "no schedule selects it"}
	}
	return c.weigh(subject{selecting: selecting, sizeOf: func(*Schedule) int32 { return 0 }}, now)
}

// protectedDatabases returns the policy's globs that share a name with the schedule's.
func (p *Policy) protectedDatabases(s *Schedule) []string {
	var names target.Globs
	for _, entry := range s.Databases() {
		names = append(names, strings.ToLower(entry.Name))
	}
	return overlap(p.databases, names)
}
