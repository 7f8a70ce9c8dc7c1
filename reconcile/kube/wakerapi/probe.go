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

// Question is what a probe asks besides whether the waker listens. The first two are spelled as an older waker reads them.
type Question string

// The questions of a probe.
const (
	AskNothing Question = "false"
	AskReach   Question = "true"
	AskBusy    Question = "busy"
)

// The waker's answers to a probe. Listening is also a no to its question.
const (
	Listening = "listening\n"
	// Reaching says that it has just connected to one of the Service's own pods.
	Reaching = "reaching\n"
	// Carrying says that it has a connection for the Service.
	Carrying = "carrying\n"
)

// ErrUnreached is a waker that listens, and has no way to the Service's pods.
var ErrUnreached = errors.New("the waker cannot reach the Service's pods")

// Probe asks the waker at an address whether it serves a slice there, and with reach also whether it can pass connections on.
func Probe(ctx context.Context, address string, slice types.UID, reach bool) error {
	question := AskNothing
	if reach {
		question = AskReach
	}
	answer, err := ask(ctx, address, slice, question)
	if err == nil && reach && answer != Reaching {
		return ErrUnreached
	}
	return err
}

// Busy asks the waker at an address whether it still has a connection for a slice's Service, on any of its ports.
func Busy(ctx context.Context, address string, slice types.UID) (bool, error) {
	answer, err := ask(ctx, address, slice, AskBusy)
	return answer == Carrying, err
}

func ask(ctx context.Context, address string, slice types.UID, question Question) (string, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return "", err
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err := fmt.Fprintf(conn, "%s%s %s\n", ProbePrefix, slice, question); err != nil {
		return "", err
	}
	answer, _ := bufio.NewReader(io.LimitReader(conn, 64)).ReadString('\n')
	if answer != Listening && answer != Reaching && answer != Carrying {
		return "", fmt.Errorf("%s does not answer for the Service", address)
	}
	return answer, nil
}

// ReadProbe reads a probe's line.
func ReadProbe(line string) (slice types.UID, question Question) {
	uid, rest, _ := strings.Cut(strings.TrimSpace(strings.TrimPrefix(line, ProbePrefix)), " ")
	return types.UID(uid), Question(rest)
}
