// Package provider is what the database controller asks of a cloud.
package provider

import (
	"context"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
)

// Provider reaches the databases of one location. Stop and Start are its only writes.
type Provider interface {
	// List returns all databases, tagged or not, in as few requests as paging allows.
	List(context.Context) ([]Database, error)
	// Stop and Start return once the cloud has accepted the request. They fail with external.ErrBusy
	// if the database is in no state for it, and Stop with a Refusal if it never will be.
	Stop(context.Context, Database) error
	Start(context.Context, Database) error
	// Operation tells of the latest stop or start what the database's state does not.
	Operation(context.Context, Database) (Operation, error)
	// Exists asks about one that a list lacks. It fails unless the answer is certain.
	Exists(context.Context, Identity) (bool, error)
}

// Identity outlasts a database's tag, and is not shared with a later database of the same name.
type Identity struct {
	// Resource is the cloud's full name for it.
	Resource string `json:"resource"`
	// ID tells it from others that have had that name, where the cloud has a way.
	ID string `json:"id,omitempty"`
}

// Database is one as a list shows it.
type Database struct {
	v1alpha1.DatabaseRef
	Identity
	// Tag is the value of its tag v1alpha1.DatabaseTag.
	Tag   string
	State State
	// Status is the cloud's own word for its state.
	Status string
	// Classes counts its instances by what they are priced by.
	Classes map[string]int32
	// Refusal says why it cannot be stopped, if it cannot.
	Refusal string
	// Backup is zero if its backups are off, or the cloud takes them at no set time.
	Backup decide.BackupWindow
	// MaxStop is when the cloud starts it again by itself, or zero. RestartsAt is set if the cloud has named the time.
	MaxStop    time.Duration
	RestartsAt time.Time
}

// State is what a status means to us.
type State int

const (
	// Unknown is any state that we can only wait out.
	Unknown State = iota
	Running
	// Occupied serves clients, and cannot be stopped yet.
	Occupied
	Stopping
	Stopped
	Starting
	// StartFailed is Broken, but another start may cure it.
	StartFailed
	// Broken needs a person.
	Broken
)

// Down reports whether a stop has taken hold.
func (s State) Down() bool { return s == Stopping || s == Stopped }

// Operation is the zero value if there is none, or it has succeeded.
type Operation struct {
	Running bool
	Failure string
}

// Refusal is the cloud's final word that a database cannot be stopped.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// The refusals that several clouds have.
const (
	IsReplica   = "it is a read replica"
	HasReplicas = "it has a read replica"
)

// Week is how long most clouds leave a database stopped.
const Week = 7 * 24 * time.Hour
