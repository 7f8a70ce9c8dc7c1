//go:build !linux

package harness

import (
	"errors"
	"net/netip"
	"os/exec"
)

func startInNamespaces(*exec.Cmd) error { return errors.ErrUnsupported }

func raiseLoopback(netip.Prefix) error { return errors.ErrUnsupported }
