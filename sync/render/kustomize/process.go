package kustomize

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"strings"
	"time"
)

const (
	// childCommand tells a copy of this program to do nothing but build.
	childCommand = "__kustomize"
	// exitMemory is the child's exit code once it has passed its memory limit.
	exitMemory = 3

	maxMemoryBytes    = 1 << 30
	memoryCheckPeriod = 10 * time.Millisecond
	// gcPercent is high because kustomize makes much garbage and keeps little.
	gcPercent = 300
)

// canServe is true in a program that has called ServeIfChild. A copy of any other would do its own work again.
var canServe bool

var errCannotServe = errors.New("this program has not called kustomize.ServeIfChild")

// ServeIfChild runs the hidden command that builds, if this process was started with it, and then never returns.
// Each program that renders is its own child, so it calls this first in main or in TestMain.
func ServeIfChild() {
	if len(os.Args) == 2 && os.Args[1] == childCommand {
		go limitMemory(memoryLimit())
		serve(os.Stdin, os.Stdout)
	}
	canServe = true
}

// ErrKilled means that something outside ended the child, which is no fault of the files.
var ErrKilled = errors.New("its process was killed")

type response struct {
	Outputs []Output
	Error   string
}

// Process is the child process that builds. It starts with the first build and
// serves those that follow, one at a time. The zero value is ready to use.
type Process struct {
	child     *exec.Cmd
	requests  *gob.Encoder
	responses *gob.Decoder
}

// Build returns kustomize's objects, in kustomize's order unless sortOptions
// asks for another. Once ctx ends, the child is gone by the time it returns.
func (p *Process) Build(ctx context.Context, request *Request) ([]Output, error) {
	if p.child == nil {
		if err := p.start(); err != nil {
			return nil, fmt.Errorf("starting its process: %w", err)
		}
	}
	child := p.child.Process
	disarm := context.AfterFunc(ctx, func() { _ = child.Kill() }) // which breaks the pipes
	var answer response
	err := p.requests.Encode(request)
	if err == nil {
		err = p.responses.Decode(&answer)
	}
	switch {
	case !disarm():
		p.Stop()
		return nil, ctx.Err()
	case err != nil:
		return nil, p.causeOfExit()
	case answer.Error != "":
		return nil, errors.New(answer.Error)
	}
	return answer.Outputs, nil
}

func (p *Process) start() error {
	if !canServe {
		return errCannotServe
	}
	program, err := "/proc/self/exe", error(nil) // still this program after its file is replaced
	if _, missing := os.Stat(program); runtime.GOOS != "linux" || missing != nil {
		program, err = os.Executable()
	}
	child := exec.Command(program)
	child.Args = []string{os.Args[0], childCommand}
	in, inErr := child.StdinPipe()
	out, outErr := child.StdoutPipe()
	if err := errors.Join(err, inErr, outErr); err != nil {
		return err
	}
	if err := child.Start(); err != nil {
		return err
	}
	p.child, p.requests, p.responses = child, gob.NewEncoder(in), gob.NewDecoder(bufio.NewReader(out))
	return nil
}

// Stop ends the child, if there is one, and so frees its memory.
func (p *Process) Stop() {
	if p.child != nil {
		_ = p.child.Process.Kill() // it may have exited
		_ = p.child.Wait()         // always an error, after a kill
		p.child = nil
	}
}

func (p *Process) causeOfExit() error {
	child := p.child
	p.Stop()
	switch code := child.ProcessState.ExitCode(); {
	case code == exitMemory:
		return fmt.Errorf("the build needs more than %d MiB of memory, the limit", memoryLimit()>>20)
	case code < 0:
		return ErrKilled
	}
	return fmt.Errorf("it crashed on these files (%s): run kustomize build to see why", child.ProcessState)
}

// serve never returns.
func serve(in io.Reader, out io.Writer) {
	requests := make(chan *Request)
	// It reads during a build too: the pipe closes when the parent dies, and the build must not outlive it.
	go func() {
		for decoder := gob.NewDecoder(in); ; {
			request := &Request{}
			if decoder.Decode(request) != nil {
				os.Exit(0)
			}
			requests <- request
		}
	}()
	b, encoder := &builder{partSize: partSize}, gob.NewEncoder(out)
	for request := range requests {
		outputs, err := b.build(request)
		answer := response{Outputs: outputs}
		if err != nil {
			answer.Error = err.Error()
		}
		if encoder.Encode(answer) != nil {
			os.Exit(1)
		}
	}
}

// memoryLimit leaves half of a container's memory to the parent, since the
// kernel would kill both, and wakes with them.
func memoryLimit() uint64 {
	for _, name := range []string{"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"} {
		content, _ := os.ReadFile(name) // missing outside a container
		if limit, err := strconv.ParseUint(strings.TrimSpace(string(content)), 10, 64); err == nil {
			return min(limit/2, maxMemoryBytes)
		}
	}
	return maxMemoryBytes
}

func limitMemory(limit uint64) {
	debug.SetGCPercent(gcPercent)
	debug.SetMemoryLimit(int64(limit / 4 * 3)) // so that garbage does not count
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	for range time.Tick(memoryCheckPeriod) {
		metrics.Read(samples)
		if samples[0].Value.Uint64()-samples[1].Value.Uint64() > limit {
			os.Exit(exitMemory)
		}
	}
}
