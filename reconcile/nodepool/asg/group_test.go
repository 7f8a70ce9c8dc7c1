package asg

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

func TestZonesAtRandom(t *testing.T) {
	for _, c := range []struct {
		zones        int
		size         int32
		weight, unit string
		want         bool
	}{
		{zones: 1, size: 1},
		{zones: 1, size: 8, unit: "vcpu"},
		{zones: 2, size: 1, want: true},
		{zones: 3, size: 2, want: true},
		{zones: 3, size: 3, unit: "units"},
		{zones: 3, size: 8, weight: "4", want: true},
		{zones: 3, size: 9, weight: "4"},
		{zones: 3, size: 64, unit: "vcpu", want: true},
	} {
		overrides := []types.LaunchTemplateOverrides{{}, {WeightedCapacity: &c.weight}}
		group := Group{state: types.AutoScalingGroup{
			AvailabilityZones: make([]string, c.zones), DesiredCapacity: &c.size, DesiredCapacityType: &c.unit,
			MixedInstancesPolicy: &types.MixedInstancesPolicy{LaunchTemplate: &types.LaunchTemplate{Overrides: overrides}},
		}}
		if have := group.Pool().ZonesAtRandom; have != c.want {
			t.Errorf("%+v: have %t", c, have)
		}
	}
}
