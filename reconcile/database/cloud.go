// Package database stops and starts managed databases, by the same mechanism as node pools.
package database

import (
	"context"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/reconcile/database/azure"
	"github.com/turndown-gitops/turndown/reconcile/database/cloudsql"
	"github.com/turndown-gitops/turndown/reconcile/database/provider"
	"github.com/turndown-gitops/turndown/reconcile/database/rds"
	"github.com/turndown-gitops/turndown/reconcile/external/sdk"
)

// Clouds opens the providers. No credentials are looked for until a schedule or a record names one.
type Clouds struct{ endpoint *url.URL }

// NewClouds takes the value of --cloud-endpoint. With one, every request goes there, and none carries a credential.
func NewClouds(endpoint string) (Clouds, error) {
	parsed, err := sdk.ParseEndpoint(endpoint)
	return Clouds{parsed}, err
}

func (c Clouds) open(ctx context.Context, at place) (provider.Provider, error) {
	switch at.provider {
	case v1alpha1.ProviderRDS:
		settings, err := sdk.AWS(ctx, at.location, c.endpoint)
		if err != nil {
			return nil, err
		}
		return rds.New(settings), nil
	case v1alpha1.ProviderCloudSQL:
		return cloudsql.New(ctx, at.location, c.endpoint)
	}
	return azure.New(at.provider, at.location, c.endpoint)
}

// place is what one list covers.
type place struct {
	provider v1alpha1.DatabaseProvider
	location string
}

func placeOf(entry v1alpha1.Database) place {
	return place{entry.Provider, strings.ToLower(entry.Location)}
}

func (p place) String() string { return string(p.provider) + " in " + p.location }

func (p place) covers(ref v1alpha1.DatabaseRef) bool {
	return v1alpha1.Database{Provider: p.provider, Location: p.location}.Covers(ref)
}

func (p place) askedBy(s *decide.Schedule) bool {
	return slices.ContainsFunc(s.Databases(), func(entry v1alpha1.Database) bool { return placeOf(entry) == p })
}

var labelValue = regexp.MustCompile(`^[a-z0-9_-]{1,63}$`)

// CheckClusterName refuses a name that cannot be the value of a database's tag.
func CheckClusterName(name string) error {
	switch {
	case name == "default":
		return fmt.Errorf("no database sleeps while the cluster's name is default, which others may share: "+
			"give --cluster-name, and put that in each database's tag %s", v1alpha1.DatabaseTag)
	case !labelValue.MatchString(name):
		return fmt.Errorf("no database sleeps, as no label can hold the cluster's name %q: "+
			"give a --cluster-name of at most 63 lower-case letters, digits, - and _", name)
	}
	return nil
}
