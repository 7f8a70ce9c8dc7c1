// Package rds stops and starts RDS instances and Aurora clusters.
package rds

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/rds"
	"github.com/aws/aws-sdk-go-v2/service/rds/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"

	"github.com/turndown-gitops/turndown/reconcile/database/provider"
	"github.com/turndown-gitops/turndown/reconcile/external"
)

// Provider reaches the databases of one region.
type Provider struct {
	region string
	api    *rds.Client
	sts    *sts.Client
}

// New makes no request.
func New(settings aws.Config) *Provider {
	return &Provider{region: settings.Region, api: rds.NewFromConfig(settings), sts: sts.NewFromConfig(settings)}
}

// List reads every page of the instances, and of the clusters.
func (p *Provider) List(ctx context.Context) ([]provider.Database, error) {
	var instances []types.DBInstance
	for pages := rds.NewDescribeDBInstancesPaginator(p.api, &rds.DescribeDBInstancesInput{}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, classify(err)
		}
		instances = append(instances, page.DBInstances...)
	}
	var clusters []types.DBCluster
	for pages := rds.NewDescribeDBClustersPaginator(p.api, &rds.DescribeDBClustersInput{}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, classify(err)
		}
		clusters = append(clusters, page.DBClusters...)
	}
	return describe(p.region, instances, clusters), nil
}

func isCluster(resource string) bool { return strings.Contains(resource, ":cluster:") }

// Stop takes no snapshot.
func (p *Provider) Stop(ctx context.Context, database provider.Database) (err error) {
	if isCluster(database.Resource) {
		_, err = p.api.StopDBCluster(ctx, &rds.StopDBClusterInput{DBClusterIdentifier: &database.Name})
	} else {
		_, err = p.api.StopDBInstance(ctx, &rds.StopDBInstanceInput{DBInstanceIdentifier: &database.Name})
	}
	if codeOf(err) == "InvalidParameterCombination" {
		return provider.Refusal(classify(err).Error())
	}
	return classify(err)
}

// Start implements managed.Provider.
func (p *Provider) Start(ctx context.Context, database provider.Database) (err error) {
	if isCluster(database.Resource) {
		_, err = p.api.StartDBCluster(ctx, &rds.StartDBClusterInput{DBClusterIdentifier: &database.Name})
	} else {
		_, err = p.api.StartDBInstance(ctx, &rds.StartDBInstanceInput{DBInstanceIdentifier: &database.Name})
	}
	return classify(err)
}

// Operation has nothing to add: RDS has no operations.
func (*Provider) Operation(context.Context, provider.Database) (provider.Operation, error) {
	return provider.Operation{}, nil
}

// Exists checks the account first, since every database is missing from another.
func (p *Provider) Exists(ctx context.Context, saved provider.Identity) (bool, error) {
	parsed, err := arn.Parse(saved.Resource)
	if err != nil {
		return false, err
	}
	caller, err := p.sts.GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return false, classify(err)
	}
	if account := aws.ToString(caller.Account); account != parsed.AccountID {
		return false, fmt.Errorf("it is in the AWS account %s, but the credentials are for %s", parsed.AccountID, account)
	}
	_, name, _ := strings.Cut(parsed.Resource, ":")
	id, err := p.idOf(ctx, name, isCluster(saved.Resource))
	if code := codeOf(err); code == "DBInstanceNotFound" || code == "DBClusterNotFoundFault" {
		return false, nil
	}
	return id == saved.ID, classify(err)
}

func (p *Provider) idOf(ctx context.Context, name string, cluster bool) (string, error) {
	if cluster {
		reply, err := p.api.DescribeDBClusters(ctx, &rds.DescribeDBClustersInput{DBClusterIdentifier: &name})
		if err != nil || len(reply.DBClusters) == 0 {
			return "", err
		}
		return aws.ToString(reply.DBClusters[0].DbClusterResourceId), nil
	}
	reply, err := p.api.DescribeDBInstances(ctx, &rds.DescribeDBInstancesInput{DBInstanceIdentifier: &name})
	if err != nil || len(reply.DBInstances) == 0 {
		return "", err
	}
	return aws.ToString(reply.DBInstances[0].DbiResourceId), nil
}

func codeOf(err error) string {
	if failure, ok := errors.AsType[smithy.APIError](err); ok {
		return failure.ErrorCode()
	}
	return ""
}

// classify shortens an error to its code and message, and marks those that time cures.
func classify(err error) error {
	failure, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		return err
	}
	message := failure.ErrorCode() + ": " + failure.ErrorMessage()
	switch failure.ErrorCode() {
	case "InvalidDBInstanceState", "InvalidDBClusterStateFault", "Throttling":
		return external.Waiting(message)
	}
	return errors.New(message)
}
