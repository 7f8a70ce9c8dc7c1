package evaluate

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/target"
)

const nameLabel = "app.kubernetes.io/name"

// Self says where the controller runs.
type Self struct {
	Namespace, Pod, Node string
	// Once is true under --once, which may run outside the cluster.
	Once bool
}

// essentialSet gathers pods by what they are.
type essentialSet struct {
	cluster *placement.Cluster
	pods    map[string][]*placement.Pod
}

// find lists the pods that a selector of ours matches, in one namespace or in all.
func (e essentialSet) find(namespace, selector string) []*placement.Pod {
	parsed, err := labels.Parse(selector)
	utilruntime.Must(err)
	return e.cluster.Select(namespace, parsed.Matches)
}

func (e essentialSet) add(what string, pods ...*placement.Pod) {
	for _, pod := range pods {
		if !slices.Contains(e.pods[what], pod) {
			e.pods[what] = append(e.pods[what], pod)
		}
	}
}

// essentials finds what the cluster could not wake without, the controller first. Where no
// controller runs in the cluster, a wake needs less of it: the cluster may then lose its last node.
func (e *Evaluation) essentials(cluster *placement.Cluster, self Self) []placement.Essential {
	found, own := essentialSet{cluster, map[string][]*placement.Pod{}}, self.pods(cluster)
	outside := self.Once && len(own) == 0
	found.add("Karpenter", found.find("", nameLabel+"=karpenter")...)
	for _, pod := range found.find("", "cluster.x-k8s.io/provider") {
		found.add("Cluster API ("+pod.Labels.Get("cluster.x-k8s.io/provider")+")", pod)
	}
	if !outside {
		found.add("DNS", found.find("kube-system", "k8s-app in (kube-dns,coredns)")...)
	}
	e.addWebhooks(found, outside)
	// People wake things at the page, so it and the way to it stay up.
	page := found.find(self.Namespace, nameLabel+"=turndown-ui")
	if len(page) > 0 || e.Config.HasOnDemand() {
		found.add("the turndown page", page...)
		found.add("the waker", found.find(v1alpha1.WakerNamespace, nameLabel+"=turndown-waker")...)
		for _, pod := range cluster.Select("", target.IsIngress) {
			// A gateway's proxy and its control plane share a namespace, and each needs a place.
			found.add("the ingress controller in namespace "+pod.Namespace+" ("+pod.Workload().Name+")", pod)
		}
		// Its webhooks fail open, but no proxy starts without it.
		for _, pod := range found.find("", "linkerd.io/control-plane-component in (destination,identity,proxy-injector)") {
			found.add("Linkerd's "+pod.Labels.Get("linkerd.io/control-plane-component"), pod)
		}
	}
	all := []placement.Essential{{What: "the turndown controller", Pods: own}}
	for _, what := range slices.Sorted(maps.Keys(found.pods)) {
		all = append(all, placement.Essential{What: what, Pods: found.pods[what]})
	}
	return all
}

func (e *Evaluation) addWebhooks(found essentialSet, outside bool) {
	needsTunnel := false
	for _, backend := range e.Config.Inputs.Backends {
		var what string
		switch crd, converts := strings.CutPrefix(backend.Serves, "CustomResourceDefinition/"); {
		case converts && !outside:
			// While it is down, the objects of its CRD can be neither read nor woken. One webhook serves a whole group.
			what = "the conversion webhook of " + crd[strings.Index(crd, ".")+1:]
		case backend.Webhook != "" && (!outside || backend.AdmitsPods):
			what = "the fail-closed webhook " + backend.Webhook
		default:
			continue
		}
		needsTunnel = true
		if len(backend.Selector) > 0 {
			found.add(what, found.cluster.Select(backend.Namespace, labels.ValidatedSetSelector(backend.Selector).Matches)...)
		}
	}
	// A hosted control plane calls a webhook's Service through this tunnel. AKS has a label of its own.
	for _, pod := range slices.Concat(found.find("kube-system", "k8s-app=konnectivity-agent"),
		found.find("kube-system", "app=konnectivity-agent")) {
		if needsTunnel && !pod.GoesWithNode() { // a DaemonSet follows the webhook to whichever node stays
			found.add("konnectivity-agent, through which webhooks are called", pod)
		}
	}
}

// pods returns the controller's pods, whatever its Deployment is called.
func (s Self) pods(cluster *placement.Cluster) []*placement.Pod {
	pods := slices.DeleteFunc(slices.Clone(cluster.PodsIn(s.Namespace)), func(pod *placement.Pod) bool {
		return pod.Terminating || pod.Name != s.Pod && pod.Labels.Get(nameLabel) != "turndown"
	})
	if len(pods) == 0 && s.Node != "" && !s.Once {
		// Nothing is known but the node. A pod without an owner cannot move off it.
		return []*placement.Pod{{Namespace: s.Namespace, Name: s.Pod, Node: s.Node}}
	}
	return pods
}
