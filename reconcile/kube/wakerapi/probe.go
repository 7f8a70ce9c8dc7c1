package wakerapi

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// ProbePrefix opens a probe, which is one line on the very port that a slice names. The
// slice's UID follows, so only someone who may read the slice gets an answer.
const ProbePrefix = "turndown-probe "

// The waker's answers to a probe. Reaching says that it has also just connected to one of the Service's own pods.
const (
	Listening = "listening\n"
	Reaching  = "reaching\n"
)

// ErrUnreached is a waker that listens, and has no way to the Service's pods.
var ErrUnreached = errors.New("the waker cannot reach the Service's pods")

// Probe asks the waker at an address whether it serves a slice there, and with reach also whether it can pass connections on.
func Probe(ctx context.Context, address string, slice types.UID, reach bool) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err := fmt.Fprintf(conn, "%s%s %t\n", ProbePrefix, slice, reach); err != nil {
		return err
	}
	switch answer, _ := bufio.NewReader(io.LimitReader(conn, 64)).ReadString('\n'); {
	case answer == Reaching, answer == Listening && !reach:
		return nil
	case answer == Listening:
		return ErrUnreached
	}
	return fmt.Errorf("%s does not answer for the Service", address)
}

// ReadProbe reads a probe's line.
func ReadProbe(line string) (slice types.UID, reach bool) {
	uid, rest, _ := strings.Cut(strings.TrimSpace(strings.TrimPrefix(line, ProbePrefix)), " ")
	return types.UID(uid), rest == "true"
}
