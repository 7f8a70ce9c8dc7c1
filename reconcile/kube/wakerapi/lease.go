// Package wakerapi holds all that the controller and the waker tell each other:
// the Leases of use, the EndpointSlices that lead to the waker, and the probe.
package wakerapi

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/text"
)

// Leases is the resource that use is kept in.
var Leases = coordinationv1.SchemeGroupVersion.WithResource("leases")

const (
	version = "1"

	versionKey   = "turndown.kubecost.com/version"
	deployedKey  = "turndown.kubecost.com/deployed"
	callerKey    = "turndown.kubecost.com/caller"
	callsKey     = "turndown.kubecost.com/calls"
	unknownKey   = "turndown.kubecost.com/use-unknown"
	noWayBackKey = "turndown.kubecost.com/no-way-back"
	portsKey     = "turndown.kubecost.com/ports"

	// PortsLease is where the wakers say which ports they may listen on. No namespace's name has a dot.
	PortsLease = "waker.ports"
)

// Record is the Lease of one namespace, whose name it has.
type Record struct {
	decide.Use
	// Deployed has a checksum for each workload with its template, sorted. A new one is a deploy.
	Deployed []string
}

// ReadRecord returns an error for a Lease of a later release, which must not be overwritten.
func ReadRecord(lease *coordinationv1.Lease) (Record, error) {
	if stored := cmp.Or(lease.Annotations[versionKey], version); stored != version {
		return Record{}, fmt.Errorf("the Lease %s/%s has version %q, which this release cannot read",
			lease.Namespace, lease.Name, text.Cut(stored, 20))
	}
	// The waker faces the internet, and what it can write ends up on terminals.
	plain := func(s string) string { return text.Cut(text.Plain(s), 500) }
	record := Record{
		Use: decide.Use{
			By:      plain(ptr.Deref(lease.Spec.HolderIdentity, "")),
			Unknown: plain(lease.Annotations[unknownKey]), CannotWake: plain(lease.Annotations[noWayBackKey]),
			Caller: plain(lease.Annotations[callerKey]), Calls: decide.Calls(lease.Annotations[callsKey]),
		},
		Deployed: strings.Fields(lease.Annotations[deployedKey]),
	}
	if lease.Spec.RenewTime != nil {
		record.Last = lease.Spec.RenewTime.UTC()
	}
	return record, nil
}

// Equal reports whether two records would be stored alike.
func (r Record) Equal(other Record) bool {
	return r.Last.Equal(other.Last) && r.By == other.By && r.Unknown == other.Unknown && r.CannotWake == other.CannotWake &&
		r.Caller == other.Caller && r.Calls == other.Calls && slices.Equal(r.Deployed, other.Deployed)
}

// Renew notes a use, unless a later one is on record.
func (r *Record) Renew(at time.Time, by string) { r.RenewFrom(at, by, "") }

// RenewFrom is Renew for a use whose caller is known.
func (r *Record) RenewFrom(at time.Time, by, caller string) {
	if at = at.UTC().Truncate(time.Microsecond); at.After(r.Last) {
		r.Last, r.By, r.Caller = at, by, caller
	}
}

// Lease returns the record as a change of the stored Lease, or as a new one if that is nil.
func (r Record) Lease(namespace string, stored *coordinationv1.Lease) *coordinationv1.Lease {
	lease := annotated(namespace, stored, map[string]string{
		deployedKey: strings.Join(r.Deployed, " "), unknownKey: r.Unknown, noWayBackKey: r.CannotWake,
		callerKey: r.Caller, callsKey: string(r.Calls),
	})
	if !r.Last.IsZero() {
		lease.Spec.RenewTime, lease.Spec.HolderIdentity = &metav1.MicroTime{Time: r.Last}, &r.By
	}
	return lease
}

func annotated(name string, stored *coordinationv1.Lease, annotations map[string]string) *coordinationv1.Lease {
	lease := stored.DeepCopy()
	if lease == nil {
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.WakerNamespace, Name: name}}
	}
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, versionKey, version)
	for key, value := range annotations {
		lease.Annotations[key] = value
		if value == "" {
			delete(lease.Annotations, key)
		}
	}
	return lease
}

// PortRange is the ports from First to Last. It is a flag's value too.
type PortRange struct{ First, Last int32 }

// DefaultPorts lie above the common ports of applications, and below those of nodes and of outgoing connections.
var DefaultPorts = PortRange{20000, 29999}

func (p PortRange) String() string { return fmt.Sprintf("%d-%d", p.First, p.Last) }

// Type names the flag's value in help.
func (PortRange) Type() string { return "range" }

// Set reads FIRST-LAST.
func (p *PortRange) Set(value string) error {
	from, to, _ := strings.Cut(value, "-")
	first, firstErr := strconv.ParseUint(from, 10, 16)
	last, lastErr := strconv.ParseUint(to, 10, 16)
	if firstErr != nil || lastErr != nil || first == 0 || first > last {
		return fmt.Errorf("not a range of ports, such as %s", DefaultPorts)
	}
	*p = PortRange{int32(first), int32(last)}
	return nil
}

// Has reports whether a port is in the range.
func (p PortRange) Has(port int32) bool { return p.First <= port && port <= p.Last }

// ReadPorts reads the Lease PortsLease, which may be nil.
func ReadPorts(lease *coordinationv1.Lease) (ports PortRange, ok bool) {
	ok = lease != nil && ports.Set(lease.Annotations[portsKey]) == nil
	return ports, ok
}

// Lease returns the range as a change of the stored Lease, or as a new one if that is nil.
func (p PortRange) Lease(stored *coordinationv1.Lease) *coordinationv1.Lease {
	return annotated(PortsLease, stored, map[string]string{portsKey: p.String()})
}
