package harness

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// startInNamespaces keeps the user's identity, and adds the right to configure the new network.
func startInNamespaces(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getuid(), HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getgid(), HostID: os.Getgid(), Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE},
		Pdeathsig:   syscall.SIGKILL,
	}
	return cmd.Start()
}

// raiseLoopback brings the interface up, with a second address. The whole of its subnet becomes local.
func raiseLoopback(own netip.Prefix) error {
	if lo, err := net.InterfaceByName("lo"); err != nil || lo.Flags&net.FlagUp != 0 {
		return errors.Join(errors.New("this network is not a new one"), err)
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(socket) }()
	set := func(name string, request uint, fill func(*unix.Ifreq) error) error {
		value, err := unix.NewIfreq(name)
		if err != nil {
			return err
		}
		return errors.Join(fill(value), unix.IoctlIfreq(socket, request, value))
	}
	return errors.Join(
		set("lo", unix.SIOCSIFFLAGS, func(r *unix.Ifreq) error { r.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK); return nil }),
		set("lo:own", unix.SIOCSIFADDR, func(r *unix.Ifreq) error { return r.SetInet4Addr(own.Addr().AsSlice()) }),
		set("lo:own", unix.SIOCSIFNETMASK, func(r *unix.Ifreq) error { return r.SetInet4Addr(net.CIDRMask(own.Bits(), 32)) }),
	)
}
