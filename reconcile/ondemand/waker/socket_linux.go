package waker

import (
	"net"
	"time"

	"golang.org/x/sys/unix"
)

func socketOf(conn *net.TCPConn) socket {
	var info *unix.TCPInfo
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { info, _ = unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO) })
	}
	if info == nil || info.State == unix.BPF_TCP_CLOSE {
		return socket{ending: true, dead: true}
	}
	return socket{
		ending:         info.State == unix.BPF_TCP_CLOSE_WAIT,
		unacknowledged: info.Unacked > 0 || info.Notsent_bytes > 0,
		quiet:          time.Duration(info.Last_data_recv) * time.Millisecond,
	}
}
