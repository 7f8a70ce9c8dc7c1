package rds

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/rds/types"

	"github.com/turndown-gitops/turndown/reconcile/database/provider"
)

func TestClusters(t *testing.T) {
	member := func(writer bool) func(*types.DBCluster) {
		return func(c *types.DBCluster) {
			c.DBClusterMembers = []types.DBClusterMember{{DBInstanceIdentifier: new("shop-1"), IsClusterWriter: &writer}}
		}
	}
	for _, c := range []struct {
		change  func(*types.DBCluster)
		member  string
		state   provider.State
		refusal string
	}{
		{func(*types.DBCluster) {}, "available", provider.Running, ""},
		{func(*types.DBCluster) {}, "stopped", provider.Starting, ""},
		{member(false), "rebooting", provider.Occupied, ""},
		{member(false), "failed", provider.Occupied, ""},
		{member(true), "backing-up", provider.Occupied, ""},
		{member(true), "rebooting", provider.Unknown, ""},
		{member(true), "upgrading", provider.Unknown, ""},
		{member(true), "incompatible-network", provider.Broken, ""},
		{func(*types.DBCluster) {}, "failed", provider.Broken, ""},
		{func(c *types.DBCluster) { c.Status = new("stopped") }, "available", provider.Stopped, ""},
		{func(c *types.DBCluster) { c.Status = new("something-new") }, "available", provider.Unknown, ""},
		{func(c *types.DBCluster) { c.EngineMode = new("serverless") }, "available", provider.Running, "Serverless v1"},
		{func(c *types.DBCluster) { c.GlobalClusterIdentifier = new("world") }, "available", provider.Running, "global database world"},
	} {
		cluster := types.DBCluster{DBClusterIdentifier: new("shop"), Engine: new("aurora-mysql"), Status: new("available"), TagList: []types.Tag{{Key: new("turndown"), Value: new("dev")}}}
		c.change(&cluster)
		member := types.DBInstance{DBInstanceIdentifier: new("shop-1"), DBClusterIdentifier: new("shop"), DBInstanceStatus: &c.member, TagList: cluster.TagList}
		found := describe("eu-west-1", []types.DBInstance{member}, []types.DBCluster{cluster})
		if len(found) != 1 || found[0].State != c.state || !strings.Contains(found[0].Refusal, c.refusal) || c.refusal == "" && found[0].Refusal != "" {
			t.Errorf("have %+v, want the cluster alone, in state %d, with %q", found, c.state, c.refusal)
		}
		cluster.TagList = nil
		if found = describe("eu-west-1", []types.DBInstance{member}, []types.DBCluster{cluster}); !strings.Contains(found[1].Refusal, "member of the cluster shop") {
			t.Errorf("a member that alone has the tag is not refused: %+v", found[1])
		}
	}
}
