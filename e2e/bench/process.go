package main

import (
	"time"

	"github.com/prometheus/procfs"

	"github.com/turndown-gitops/turndown/e2e/harness"
)

// cpuTimes is the CPU time of each party to a write.
type cpuTimes struct{ client, apiServer, etcd time.Duration }

func (c cpuTimes) since(before cpuTimes) cpuTimes {
	return cpuTimes{c.client - before.client, c.apiServer - before.apiServer, c.etcd - before.etcd}
}

func (b *bench) process(pid int) procfs.Proc {
	process, err := procfs.NewProc(pid)
	harness.Check(b.t, err)
	return process
}

func (b *bench) readCPU(client int) cpuTimes {
	used := func(pid int) time.Duration {
		stat, err := b.process(pid).Stat()
		harness.Check(b.t, err)
		return time.Duration(stat.CPUTime() * float64(time.Second))
	}
	apiServer, etcd := b.env.PIDs()
	return cpuTimes{used(client), used(apiServer), used(etcd)}
}

// memory is a process's resident size in MiB: its peak, and the part that is mapped files now.
type memory struct{ peak, mapped float64 }

func (b *bench) readMemory(pid int) memory {
	const mebibyte = 1 << 20
	status, err := b.process(pid).NewStatus()
	harness.Check(b.t, err)
	return memory{peak: float64(status.VmHWM) / mebibyte, mapped: float64(status.RssFile) / mebibyte}
}
