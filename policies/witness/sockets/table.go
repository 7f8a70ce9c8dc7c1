// Package sockets decides which of the connections that the observers report are use of a namespace.
package sockets

import (
	"net/netip"
	"time"
)

// Query says which sockets an observer should report.
type Query struct {
	// Addresses select every socket of a pod that has one of them, and any other socket that leads to one.
	Addresses []netip.Addr `json:"addresses"`
	// HostPorts select the node's own sockets on those ports.
	HostPorts []uint16 `json:"hostPorts,omitempty"`
}

// Table is the TCP sockets of one network namespace. IPv4 addresses are never in their mapped form.
type Table struct {
	// Addresses are its own, less loopback.
	Addresses []netip.Addr `json:"addresses"`
	// Host is true for the node's.
	Host bool `json:"host,omitempty"`
	// Error says why the rest could not be read.
	Error string `json:"error,omitempty"`

	// Accepted counts all connections that it had ever accepted at the time At, by the node's clock.
	Accepted  uint64    `json:"accepted"`
	At        time.Time `json:"at"`
	Listening []uint16  `json:"listening,omitempty"`
	Sockets   []Socket  `json:"sockets,omitempty"`
}

// Socket is one end of a connection.
type Socket struct {
	Local  netip.AddrPort `json:"local"`
	Remote netip.AddrPort `json:"remote"`
	// Open is false once it has been closed. The end that closed first lingers for a minute.
	Open bool `json:"open,omitempty"`
}

// Node is the answer of one node's observer.
type Node struct {
	Tables []Table `json:"tables"`
	// Failed says why there is no answer, with the cure.
	Failed string `json:"-"`
}
