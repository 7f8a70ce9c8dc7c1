//go:build !linux

package process

import "syscall"

// With no parent-death signal, the program stays in the parent's group, where Ctrl-C reaches it.
func attributes() *syscall.SysProcAttr { return nil }
