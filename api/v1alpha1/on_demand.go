package v1alpha1

// OnDemand says what counts as use of a namespace, and for how long.
type OnDemand struct {
	// IdleAfter is how long use keeps a namespace awake. In a local schedule it is 5m at least. Default: 30m.
	IdleAfter string `json:"idleAfter,omitempty"`
	// WakeOn lists what wakes a sleeping namespace. Default: Request and Deploy.
	WakeOn []WakeOn `json:"wakeOn,omitempty"`
	// Ignore adds to the built-in list of requests that get an answer and wake nothing.
	Ignore *Ignore `json:"ignore,omitempty"`
	// Confirm lets no request wake the namespace but a click on the waiting page.
	Confirm bool `json:"confirm,omitempty"`
	// Activity asks Prometheus whether a namespace that is awake is in use.
	Activity *Activity `json:"activity,omitempty"`
}

// WakeOn is a kind of use that wakes a namespace.
// +kubebuilder:validation:Enum=Request;Deploy
type WakeOn string

// The kinds of use that wake a namespace.
const (
	WakeOnRequest WakeOn = "Request"
	WakeOnDeploy  WakeOn = "Deploy"
)

// Ignore matches what is no use. In each pattern, * stands for any text.
type Ignore struct {
	// UserAgents match the whole User-Agent header, in any case.
	// +kubebuilder:validation:MaxItems=50
	UserAgents []string `json:"userAgents,omitempty"`
	// Paths match the whole path, without the query.
	// +kubebuilder:validation:MaxItems=50
	Paths []string `json:"paths,omitempty"`
	// SilentConnections matches connections that have sent nothing, such as those of Azure's TCP probe.
	// A client that waits for the server to speak first, as MySQL's does, then wakes nothing.
	SilentConnections bool `json:"silentConnections,omitempty"`
}

// Activity has a preset or a query, for the server that a policy's prometheusURL names.
type Activity struct {
	// Preset names the proxy whose request counter is asked for. With none, nothing watches a namespace that is awake.
	Preset Preset `json:"preset,omitempty"`
	// Query is PromQL whose value is above zero for a namespace in use. It may hold $namespace
	// and $window. Only a cluster schedule can have one.
	Query string `json:"query,omitempty"`
}

// Preset is a built-in query.
// +kubebuilder:validation:Enum=ingress-nginx;traefik;istio;envoy-gateway;linkerd;none
type Preset string

// The presets.
const (
	PresetIngressNginx Preset = "ingress-nginx"
	PresetTraefik      Preset = "traefik"
	PresetIstio        Preset = "istio"
	PresetEnvoyGateway Preset = "envoy-gateway"
	PresetLinkerd      Preset = "linkerd"
	PresetNone         Preset = "none"
)
