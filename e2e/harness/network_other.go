//go:build !linux

package harness

import (
	"errors"
	"os/exec"
)

func startInNamespaces(*exec.Cmd) error { return errors.ErrUnsupported }

func raiseLoopback() error { return errors.ErrUnsupported }
