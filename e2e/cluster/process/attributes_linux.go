package process

import "syscall"

// A group of its own keeps Ctrl-C from the program, so its parent can clean up in order.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
