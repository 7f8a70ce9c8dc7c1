package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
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
	return !r.DryRun && !slices.Contains([]string{"get", "list", "watch"}, r.Verb)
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

// Requests returns what ServiceAccounts have asked since a time. It needs Options.Audit.
func (c *Cluster) Requests(since time.Time) ([]Request, error) {
	log, err := os.Open(c.path(auditLogFile))
	if err != nil {
		return nil, fmt.Errorf("counting requests needs Options.Audit: %w", err)
	}
	defer func() { _ = log.Close() }()
	var requests []Request
	for decoder := json.NewDecoder(log); ; {
		var event auditEvent
		// The last line may be half written.
		if err := decoder.Decode(&event); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return requests, nil
		} else if err != nil {
			return nil, err
		}
		// A watch is logged when it starts and again when it ends.
		if event.RequestReceivedTimestamp.Before(since) || event.Verb == "watch" && event.Stage != "ResponseStarted" {
			continue
		}
		ref := event.ObjectRef
		requests = append(requests, Request{
			User: event.User.Username, Verb: event.Verb, DryRun: strings.Contains(event.RequestURI, "dryRun="),
			Resource: ref.Resource, Subresource: ref.Subresource, Namespace: ref.Namespace, Name: ref.Name,
			Code: event.ResponseStatus.Code, Received: event.RequestReceivedTimestamp, Answered: event.StageTimestamp,
		})
	}
}
