//go:build !linux

package waker

import "net"

// socketOf vouches for no client. The waker runs in a Linux pod: this lets the command line build for other systems.
func socketOf(*net.TCPConn) socket { return socket{unacknowledged: true} }
