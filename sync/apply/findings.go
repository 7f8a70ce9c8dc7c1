package apply

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/sync/render"
)

const (
	concurrency     = 8
	maxMessageRunes = 1000
)

// The stages at which a revision can fail here.
const (
	StageDryRun = "dry-run" // nothing has changed
	StageApply  = "apply"   // some objects may have been written, and none pruned
	StagePrune  = "prune"   // all is applied
)

// Failure is why a revision is not wholly in force.
type Failure struct {
	Stage    string
	Findings []render.Finding
}

// NewFailure is a failure with one cause, which lies in no file.
func NewFailure(stage string, err error) *Failure {
	return &Failure{stage, []render.Finding{{Severity: render.Error, Message: err.Error()}}}
}

func (f *Failure) Error() string {
	first := Describe(f.Findings[0])
	if more := len(f.Findings) - 1; more > 0 {
		return fmt.Sprintf("%s: %s (and %d more)", f.Stage, first, more)
	}
	return f.Stage + ": " + first
}

// Describe is "file:line: message", or the message alone where the cause lies in no file.
func Describe(finding render.Finding) string {
	if finding.File == "" {
		return finding.Message
	}
	return finding.Position.String() + ": " + finding.Message
}

// forEach runs do on several steps at a time, and returns the failures in the steps' order.
func forEach(steps []*step, do func(*step) error) []render.Finding {
	findings := make([]render.Finding, len(steps))
	var group errgroup.Group
	group.SetLimit(concurrency)
	for i, s := range steps {
		group.Go(func() error {
			if err := do(s); err != nil {
				findings[i] = s.finding(err)
			}
			return nil
		})
	}
	_ = group.Wait() // none returns an error
	return slices.DeleteFunc(findings, func(f render.Finding) bool { return f.Severity == "" })
}

// finding names the object and, where the server names a field, that field's line.
func (s *step) finding(err error) render.Finding {
	position, message := s.position, err.Error()
	var fields []string
	var refusal *apierrors.StatusError
	if errors.As(err, &refusal) && refusal.ErrStatus.Details != nil {
		for _, cause := range refusal.ErrStatus.Details.Causes {
			fields = append(fields, cause.Field)
		}
	}
	if s.source != nil && len(fields) > 0 && fields[0] != "" {
		position = s.source.Locate(fields[0])
	}
	if s.id.kind() == secretKind && refusal != nil && !lacksRights(err) && !apierrors.IsNotFound(err) {
		message = strings.TrimSpace("the server refused it, in words that may quote its data and are left out. " + strings.Join(fields, ", "))
	}
	if lacked := undeclaredField.FindStringSubmatch(message); lacked != nil && slices.Contains(ownKinds, s.id.kind()) {
		message = fmt.Sprintf("the cluster's CRD is older than this controller and would drop %s: %s", lacked[1], upgradeCure)
		if s.source != nil {
			position = s.source.Locate(lacked[1])
		}
	}
	if isImmutable(err) {
		message = immutableCure + message
	}
	return render.Finding{
		Position: position, Severity: render.Error, Message: s.id.String() + ": " + text.Cut(text.Plain(message), maxMessageRunes),
	}
}

// Validation has held our kinds to this version's CRDs, so a field that the server does not know shows that its CRD is older.
var undeclaredField = regexp.MustCompile(`\.(spec\S*): field not declared in schema`)

const upgradeCure = "apply this version's install, which has its CRDs and roles"

const immutableCure = "this change needs a new object, and turndown does not delete what may hold data: " +
	"undo the change, give the object a new name, or delete it by hand. The server says: "

// The API server has no reason code for this, and words it differently for each kind.
var immutableRefusal = regexp.MustCompile(
	`(?i)immutable|may not (be )?change|cannot (be )?change|updates to .* are forbidden|updates may not`)

func isImmutable(err error) bool {
	return apierrors.IsInvalid(err) && immutableRefusal.MatchString(err.Error())
}

func warning(position render.Position, format string, args ...any) render.Finding {
	return render.Finding{Position: position, Severity: render.Warning, Message: fmt.Sprintf(format, args...)}
}
