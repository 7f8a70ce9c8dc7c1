package sockets

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/witness"
)

// Look is what the observers answered to one query, and who had which address then.
type Look struct {
	At time.Time
	// Nodes go by name. One that has no observer has no entry.
	Nodes map[string]Node
	// Pods are all of the cluster's, listed after the answers came, unless Unknown says why not.
	Pods    []*placement.Pod
	Unknown string
	// Finished has the workloads of the pods that have run to their end, by their last address.
	Finished map[netip.Addr]target.Ref
	// Services go by their cluster IPs.
	Services map[netip.Addr]types.NamespacedName
}

// View is a Look, arranged by address.
type View struct {
	Look
	pods  map[netip.Addr]*placement.Pod
	hosts map[netip.Addr]string
	// tables go by a pod's address, and hostTables by node.
	tables     map[place][]*Table
	hostTables map[string]*Table
	// dialed has the connections that were seen at the caller's end, by the address that it dialed.
	dialed     map[netip.Addr][]connection
	clusterIPs map[types.NamespacedName][]netip.Addr
}

type place struct {
	node    string
	address netip.Addr
}

// connection is a socket, with its ends in the order of the call.
type connection struct {
	client, server netip.AddrPort
	// accepted is true if it was seen at the server's end.
	accepted bool
}

// NewView takes over the look.
func NewView(look Look) *View {
	v := &View{
		Look: look, pods: map[netip.Addr]*placement.Pod{}, hosts: map[netip.Addr]string{}, tables: map[place][]*Table{},
		hostTables: map[string]*Table{}, dialed: map[netip.Addr][]connection{}, clusterIPs: map[types.NamespacedName][]netip.Addr{},
	}
	for _, pod := range look.Pods {
		for _, address := range addressesOf(pod) {
			if v.pods[address] == nil || !pod.Terminating { // a new pod may have the address of one that is still listed
				v.pods[address] = pod
			}
		}
	}
	for address, service := range look.Services {
		v.clusterIPs[service] = append(v.clusterIPs[service], address)
	}
	for name, node := range look.Nodes {
		for i := range node.Tables {
			v.add(name, &node.Tables[i])
		}
	}
	return v
}

func (v *View) add(node string, table *Table) {
	for _, address := range table.Addresses {
		if table.Host {
			v.hosts[address], v.hostTables[node] = node, table
		} else {
			v.tables[place{node, address}] = append(v.tables[place{node, address}], table)
		}
	}
	for _, socket := range table.Sockets {
		if c := table.connection(socket); !c.accepted {
			v.dialed[c.server.Addr()] = append(v.dialed[c.server.Addr()], c)
		}
	}
}

// connection gives loopback the table's own address, so that one pod's is not taken for another's.
func (t *Table) connection(socket Socket) connection {
	own := func(end netip.AddrPort) netip.AddrPort {
		if end.Addr().IsLoopback() && len(t.Addresses) > 0 {
			return netip.AddrPortFrom(t.Addresses[0], end.Port())
		}
		return end
	}
	if slices.Contains(t.Listening, socket.Local.Port()) {
		return connection{client: own(socket.Remote), server: own(socket.Local), accepted: true}
	}
	return connection{client: own(socket.Local), server: own(socket.Remote)}
}

func addressesOf(pod *placement.Pod) []netip.Addr {
	return slices.DeleteFunc(slices.Clone(pod.IPs[:]), func(address netip.Addr) bool { return !address.IsValid() })
}

// NewQuery asks for all that the questions need.
func NewQuery(questions []witness.Question, services map[netip.Addr]types.NamespacedName) (query Query) {
	asked := map[types.NamespacedName]bool{}
	for _, q := range questions {
		for _, pod := range q.Sleepers {
			query.Addresses = append(query.Addresses, addressesOf(pod)...)
		}
		for _, service := range q.Services {
			asked[types.NamespacedName{Namespace: q.Namespace, Name: service.Name}] = true
			for _, pod := range service.Pods {
				query.Addresses = append(query.Addresses, addressesOf(pod)...)
				for _, port := range service.Ports {
					if pod.Network().Host {
						query.HostPorts = append(query.HostPorts, uint16(port))
					}
				}
			}
		}
	}
	for address, service := range services {
		if asked[service] {
			query.Addresses = append(query.Addresses, address)
		}
	}
	slices.SortFunc(query.Addresses, netip.Addr.Compare)
	slices.Sort(query.HostPorts)
	return Query{slices.Compact(query.Addresses), slices.Compact(query.HostPorts)}
}

// gone reports whether a pod has begun to stop since the question was asked.
func (v *View) gone(pod *placement.Pod) bool {
	now := v.pods[pod.IPs[0]]
	return pod.IPs[0].IsValid() && (now == nil || now.Terminating || now.Name != pod.Name)
}

const hiddenCure = "; if a sandbox or the node's settings hide it, give the schedule activity: {preset: none}"

// tableOf finds a pod's sockets, or says why it cannot. A team reads that, so it names no node.
func (v *View) tableOf(pod *placement.Pod) (table *Table, why string) {
	node, asked := v.Nodes[pod.Node]
	found := v.tables[place{pod.Node, pod.IPs[0]}]
	if host := v.hostTables[pod.Node]; host != nil && pod.Network().Host {
		found = []*Table{host}
	}
	switch {
	case !asked:
		return nil, fmt.Sprintf("no observer runs on the node of Pod %s: see the DaemonSet in namespace %s", pod.Name, v1alpha1.ObserverNamespace)
	case node.Failed != "":
		return nil, fmt.Sprintf("the observer on the node of Pod %s %s", pod.Name, node.Failed)
	case len(found) == 0:
		return nil, "the observer cannot find Pod " + pod.Name + hiddenCure
	case len(found) > 1:
		return nil, "the observer cannot tell Pod " + pod.Name + " from something else on its node that has the same address"
	case found[0].Error != "":
		return nil, fmt.Sprintf("the observer cannot read the sockets of Pod %s: %s", pod.Name, found[0].Error)
	}
	return found[0], ""
}
