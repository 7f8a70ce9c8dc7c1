package decide

import "k8s.io/apimachinery/pkg/types"

// Caller is whoever opened a connection.
type Caller struct {
	// Namespace is empty for what is no pod.
	Namespace string
	// Name is a workload's, as in "Deployment/shop/web", or else a node's or an address.
	Name string
}

// Call is a connection from a workload to a Service of another namespace.
type Call struct {
	Caller  Caller
	Service types.NamespacedName
}
