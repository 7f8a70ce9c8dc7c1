package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	auditPolicyFile = "audit-policy.yaml"
	auditLogFile    = "audit.log"

	auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - {level: None, userGroups: ["system:serviceaccounts:kube-system"]}
  - {level: Metadata, userGroups: ["system:serviceaccounts"]}
`
)

// Request is one request to the API server.
type Request struct {
	User string
	// Verb is Kubernetes' own: get, list, watch, create, update, patch or delete.
	Verb string
	// Resource is the plural, such as deployments. It is empty for discovery.
	Resource, Subresource, Namespace, Name string
	DryRun                                 bool
	// Code is the reply's status.
	Code               int
	Received, Answered time.Time
}

// IsWrite reports whether the request asks to change something.
func (r Request) IsWrite() bool {
	return !r.DryRun && r.Resource != "selfsubjectaccessreviews" && !slices.Contains([]string{"get", "list", "watch"}, r.Verb)
}

func (r Request) String() string {
	return fmt.Sprintf("%s %s %s %d", r.Received.Format("15:04:05.000"), r.Verb,
		path.Join(r.Resource, r.Namespace, r.Name, r.Subresource), r.Code)
}

type auditEvent struct {
	Stage, Verb, RequestURI                  string
	User                                     struct{ Username string }
	ObjectRef                                struct{ Resource, Subresource, Namespace, Name string }
	ResponseStatus                           struct{ Code int }
	RequestReceivedTimestamp, StageTimestamp time.Time
}

// auditLog holds what has been read so far, so that polling costs little.
type auditLog struct {
	sync.Mutex
	offset   int64
	requests []Request
}

// Requests returns what ServiceAccounts have asked since a time. It needs Options.Audit.
func (c *Cluster) Requests(since time.Time) ([]Request, error) {
	c.audit.Lock()
	defer c.audit.Unlock()
	if err := c.audit.catchUp(c.path(auditLogFile)); err != nil {
		return nil, err
	}
	var requests []Request
	for _, request := range c.audit.requests {
		if !request.Received.Before(since) {
			requests = append(requests, request)
		}
	}
	return requests, nil
}

func (a *auditLog) catchUp(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("counting requests needs Options.Audit: %w", err)
	}
	defer func() { _ = file.Close() }()
	decoder := json.NewDecoder(io.NewSectionReader(file, a.offset, math.MaxInt64-a.offset))
	defer func() { a.offset += decoder.InputOffset() }()
	for {
		var event auditEvent
		// The last line may be half written.
		if err := decoder.Decode(&event); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil
		} else if err != nil {
			return err
		}
		// A watch is logged when it starts and again when it ends.
		if event.Verb == "watch" && event.Stage != "ResponseStarted" {
			continue
		}
		ref := event.ObjectRef
		a.requests = append(a.requests, Request{
			User: event.User.Username, Verb: event.Verb, DryRun: strings.Contains(event.RequestURI, "dryRun="),
			Resource: ref.Resource, Subresource: ref.Subresource, Namespace: ref.Namespace, Name: ref.Name,
			Code: event.ResponseStatus.Code, Received: event.RequestReceivedTimestamp, Answered: event.StageTimestamp,
		})
	}
}
