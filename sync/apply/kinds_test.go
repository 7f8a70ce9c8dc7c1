package apply

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestKinds(t *testing.T) {
	for _, test := range []struct {
		list, kind string
		want       bool
	}{
		{"default", "TurndownSchedule.kubecost.com", true},
		{"default", "Role.rbac.authorization.k8s.io", true},
		{"default", "Role.iam.example.com", false},
		{"default", "Secret", false},
		{"default, deployment", "Deployment.apps", true},
		{"Deployment", "Namespace", false},
		{"Cluster.postgresql.cnpg.io", "Cluster.postgresql.cnpg.io", true},
		{"Cluster.postgresql.cnpg.io", "Cluster.cluster.x-k8s.io", false},
		{"*", "Secret", true},
	} {
		kinds, err := ParseKinds(strings.Split(test.list, ","))
		if got := kinds.Allows(schema.ParseGroupKind(test.kind)); err != nil || got != test.want {
			t.Errorf("%s allows %s: %v, %v", test.list, test.kind, got, err)
		}
	}
}
