// Package cloudsql stops and starts Cloud SQL instances by their activation policy.
package cloudsql

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"
	sqladmin "google.golang.org/api/sqladmin/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/reconcile/database/provider"
	"github.com/turndown-gitops/turndown/reconcile/external"
	"github.com/turndown-gitops/turndown/reconcile/external/sdk"
)

const (
	always, never = "ALWAYS", "NEVER"
	done          = "DONE"
	// backupLength is how long after its start time a backup may begin.
	backupLength = 4 * time.Hour
)

// Provider reaches the instances of one project.
type Provider struct {
	project string
	api     *sqladmin.Service

	mu sync.Mutex
	// operations names, by instance, the update that is under way.
	operations map[string]string
}

// New uses Application Default Credentials or, given an endpoint, none at all.
func New(ctx context.Context, project string, endpoint *url.URL) (*Provider, error) {
	client, err := sdk.Google(ctx, endpoint)
	if err != nil {
		return nil, err
	}
	options := []option.ClientOption{option.WithHTTPClient(client)}
	if endpoint != nil {
		options = append(options, option.WithEndpoint(endpoint.String()+"/"))
	}
	api, err := sqladmin.NewService(ctx, options...)
	return &Provider{project: project, api: api, operations: map[string]string{}}, err
}

// List lacks the instances of a region that does not answer.
func (p *Provider) List(ctx context.Context) ([]provider.Database, error) {
	found, _, err := p.list(ctx)
	return found, err
}

func (p *Provider) list(ctx context.Context) (found []provider.Database, whole bool, err error) {
	whole = true
	err = p.api.Instances.List(p.project).Pages(ctx, func(page *sqladmin.InstancesListResponse) error {
		whole = whole && len(page.Warnings) == 0
		for _, instance := range page.Items {
			if instance.Settings != nil {
				found = append(found, p.describe(instance))
			}
		}
		return nil
	})
	return found, whole, classify(err)
}

func (p *Provider) describe(instance *sqladmin.DatabaseInstance) provider.Database {
	settings := instance.Settings
	database := provider.Database{
		DatabaseRef: v1alpha1.DatabaseRef{Name: instance.Name, Provider: v1alpha1.ProviderCloudSQL, Location: p.project},
		Identity:    provider.Identity{Resource: "projects/" + p.project + "/instances/" + instance.Name, ID: instance.CreateTime},
		Tag:         settings.UserLabels[v1alpha1.DatabaseTag], Status: instance.State, Classes: map[string]int32{settings.Tier: 1},
	}
	if backups := settings.BackupConfiguration; backups != nil && backups.Enabled {
		if start, err := time.Parse("15:04", backups.StartTime); err == nil {
			database.Backup = decide.ParseBackupWindow(backups.StartTime + start.Add(backupLength).Format("-15:04"))
		}
	}
	switch instance.State {
	case "RUNNABLE", "STOPPED": // a stopped instance is RUNNABLE too, though some tools show it otherwise
		database.State = provider.Running
		if settings.ActivationPolicy == never {
			database.State, database.Status = provider.Stopped, "STOPPED"
		} else if instance.State == "STOPPED" {
			database.State = provider.Unknown
		}
	case "SUSPENDED", "FAILED":
		database.State = provider.Broken
	}
	switch {
	case instance.InstanceType == "READ_REPLICA_INSTANCE":
		database.Refusal = provider.IsReplica
	case instance.InstanceType != "CLOUD_SQL_INSTANCE":
		database.Refusal = "it is of the type " + instance.InstanceType
	case len(instance.ReplicaNames) > 0:
		database.Refusal = provider.HasReplicas
	case settings.ActivationPolicy != always && settings.ActivationPolicy != never:
		database.Refusal = "its activation policy is " + settings.ActivationPolicy + ", which a wake would not restore"
	}
	return database
}

// Stop implements managed.Provider.
func (p *Provider) Stop(ctx context.Context, database provider.Database) error {
	return p.setPolicy(ctx, database.Name, never)
}

// Start implements managed.Provider.
func (p *Provider) Start(ctx context.Context, database provider.Database) error {
	return p.setPolicy(ctx, database.Name, always)
}

func (p *Provider) setPolicy(ctx context.Context, name, policy string) error {
	p.follow(name, "") // a request whose reply is lost must not pass for the one before it
	patch := &sqladmin.DatabaseInstance{Settings: &sqladmin.Settings{ActivationPolicy: policy}}
	operation, err := p.api.Instances.Patch(p.project, name, patch).Context(ctx).Do()
	if err == nil {
		p.follow(name, operation.Name)
	}
	return classify(err)
}

// follow sets the operation that is under way for an instance, and returns the one before.
func (p *Provider) follow(instance, operation string) (before string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	before = p.operations[instance]
	p.operations[instance] = operation
	if operation == "" {
		delete(p.operations, instance)
	}
	return before
}

// Operation tells of the latest update, as the policy changes before the instance does.
func (p *Provider) Operation(ctx context.Context, database provider.Database) (provider.Operation, error) {
	operation, err := p.latestUpdate(ctx, database.Name)
	switch {
	case err != nil || operation == nil:
		return provider.Operation{}, classify(err)
	case operation.Status != done:
		p.follow(database.Name, operation.Name)
		return provider.Operation{Running: true}, nil
	}
	var failures []string
	if operation.Error != nil {
		for _, failure := range operation.Error.Errors {
			failures = append(failures, strings.TrimSuffix(failure.Code+": "+failure.Message, ": "))
		}
	}
	return provider.Operation{Failure: strings.Join(failures, "; ")}, nil
}

// latestUpdate asks by name or, as after a crash, reads the whole list. That goes by the time of the start, which a queued operation lacks.
func (p *Provider) latestUpdate(ctx context.Context, instance string) (latest *sqladmin.Operation, err error) {
	if name := p.follow(instance, ""); name != "" {
		return p.api.Operations.Get(p.project, name).Context(ctx).Do()
	}
	err = p.api.Operations.List(p.project).Instance(instance).Pages(ctx, func(page *sqladmin.OperationsListResponse) error {
		for _, operation := range page.Items {
			if operation.OperationType == "UPDATE" && (latest == nil || operation.Status == "PENDING") {
				latest = operation
			}
		}
		return nil
	})
	return latest, err
}

// Exists implements managed.Provider.
func (p *Provider) Exists(ctx context.Context, saved provider.Identity) (bool, error) {
	instance, err := p.api.Instances.Get(p.project, path.Base(saved.Resource)).Context(ctx).Do()
	failure, refused := errors.AsType[*googleapi.Error](err)
	switch {
	case refused && failure.Code == http.StatusNotFound:
		return false, nil
	case refused && failure.Code == http.StatusForbidden: // as for a deleted instance, so only a whole list can tell
		found, whole, listErr := p.list(ctx)
		if listErr == nil && whole {
			return slices.ContainsFunc(found, func(database provider.Database) bool { return database.Identity == saved }), nil
		}
	}
	return err == nil && instance.CreateTime == saved.ID, classify(err)
}

// classify shortens an error to its reason and message, and marks those that time cures.
func classify(err error) error {
	failure, ok := errors.AsType[*googleapi.Error](err)
	if !ok || failure.Message == "" {
		return err
	}
	message := failure.Message
	if len(failure.Errors) > 0 {
		message = failure.Errors[0].Reason + ": " + message
	}
	if failure.Code == http.StatusConflict || failure.Code == http.StatusTooManyRequests {
		return external.Waiting(message)
	}
	return errors.New(message)
}
