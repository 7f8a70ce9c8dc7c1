package gke

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"google.golang.org/api/googleapi"

	"github.com/turndown-gitops/turndown/reconcile/external"
	"github.com/turndown-gitops/turndown/reconcile/nodepool"
	"github.com/turndown-gitops/turndown/reconcile/nodepool/quota"
)

// resizeDelay is how long Compute may take to show a size that it has accepted.
const resizeDelay = 30 * time.Second

// errNoZoneResize means that the pool can only be resized as a whole, through GKE.
var errNoZoneResize = errors.New("its instance groups cannot be resized")

var groupLink = regexp.MustCompile(`/(projects/[^/]+/zones/([^/]+)/[^/]+/[^/]+)$`)

// instanceGroup is the part of a pool that lies in one zone. Compute has its size, as GKE does not report it.
type instanceGroup struct {
	path, zone string

	TargetSize     int32
	CurrentActions struct{ Creating int32 }
}

// computeErrors is how Compute lists the errors of an operation or an instance.
type computeErrors struct {
	Errors []struct{ Code, Message string }
}

// callCompute uses only the path of a link: credentials go to no host that a reply names.
func (p *Provider) callCompute(ctx context.Context, method, path string, query url.Values, reply any) error {
	address := p.computeURL.JoinPath("compute/v1", path)
	address.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, method, address.String(), nil)
	if err != nil {
		return err
	}
	response, err := p.compute.Do(request)
	if err != nil {
		return err
	}
	defer googleapi.CloseBody(response)
	if err := googleapi.CheckResponse(response); err != nil {
		return fmt.Errorf("%s %s: %w", method, path, err)
	}
	return json.NewDecoder(response.Body).Decode(reply)
}

func (p *Provider) instanceGroup(ctx context.Context, link string) (instanceGroup, error) {
	match := groupLink.FindStringSubmatch(link)
	if match == nil {
		return instanceGroup{}, fmt.Errorf("%q is not the link of an instance group", link)
	}
	group := instanceGroup{path: match[1], zone: match[2]}
	err := p.callCompute(ctx, http.MethodGet, group.path, nil, &group)
	return group, err
}

// launchFailure says why a group's new instances do not come. GKE itself tells
// only when its operation gives up, after some 35 minutes. A wake does not
// depend on the answer, so a request that fails gives none.
func (p *Provider) launchFailure(ctx context.Context, group instanceGroup) string {
	var list struct {
		ManagedInstances []struct {
			LastAttempt struct{ Errors computeErrors }
		}
	}
	if group.CurrentActions.Creating == 0 || p.callCompute(ctx, http.MethodPost, group.path+"/listManagedInstances", nil, &list) != nil {
		return ""
	}
	for _, instance := range list.ManagedInstances {
		if failures := instance.LastAttempt.Errors.Errors; len(failures) > 0 {
			code := failures[0].Code
			if strings.Contains(code, "RESOURCE_POOL_EXHAUSTED") {
				code = "GCE_STOCKOUT" // as GKE's console and troubleshooting pages call it
			}
			return fmt.Sprintf("%s in %s: %s", code, group.zone, failures[0].Message)
		}
	}
	return ""
}

// wantedSizes gives each group's size after a wake, which lowers none.
func wantedSizes(groups []instanceGroup, saved nodepool.Settings) []int32 {
	sizes, have, total := make([]int32, len(groups)), zoneSizes(groups), int32(0)
	for i, group := range groups {
		missing := max(0, saved.Zones[group.zone]-have[group.zone])
		have[group.zone] += missing // a zone has two groups during a blue-green upgrade
		sizes[i] = group.TargetSize + missing
		total += sizes[i]
	}
	if total < saved.Size { // the record names no zones, or one that the pool has lost
		for i := range sizes {
			sizes[i] = max(sizes[i], nodepool.PerZone(saved.Size, int32(len(groups))))
		}
	}
	return sizes
}

func zoneSizes(groups []instanceGroup) map[string]int32 {
	sizes := map[string]int32{}
	for _, group := range groups {
		sizes[group.zone] += group.TargetSize
	}
	return sizes
}

// growZones raises each group by itself, as GKE's autoscaler does. That starts
// no GKE operation, so a zone that lacks machines holds up nothing, and Compute
// keeps trying for the instances that it cannot create yet.
func (p *Provider) growZones(ctx context.Context, groups []instanceGroup, sizes []int32) (err error) {
	for i, group := range groups {
		err = errors.Join(err, p.quota.Grow(group.path, group.TargetSize, sizes[i], func(size int32) error {
			return p.resizeGroup(ctx, group, size)
		}))
	}
	return err
}

func (p *Provider) resizeGroup(ctx context.Context, group instanceGroup, size int32) error {
	var operation struct{ Error computeErrors }
	err := p.callCompute(ctx, http.MethodPost, group.path+"/resize", url.Values{"size": {strconv.Itoa(int(size))}}, &operation)
	if failures := operation.Error.Errors; len(failures) > 0 {
		return classifyResize(fmt.Errorf("%s: %s", failures[0].Code, failures[0].Message), http.StatusOK, failures[0].Code)
	}
	if failure, ok := errors.AsType[*googleapi.Error](err); ok {
		reason := ""
		if len(failure.Errors) > 0 {
			reason = failure.Errors[0].Reason
		}
		return classifyResize(err, failure.Code, reason)
	}
	if err != nil {
		return err
	}
	// The size is watched, since reading the operation would take one more right.
	timedOut, err := external.Within(ctx, resizeDelay, func(ctx context.Context) error {
		return external.Poll(ctx, func(ctx context.Context) (bool, error) {
			now, err := p.instanceGroup(ctx, "/"+group.path)
			return now.TargetSize >= size, err
		})
	})
	if timedOut {
		return fmt.Errorf("%w: the one in %s did not take the size %d", errNoZoneResize, group.zone, size)
	}
	return err
}

// classifyResize tells apart Compute's three uses of 403: a rate limit, a quota and a missing right.
func classifyResize(err error, code int, reason string) error {
	switch reason = strings.ToLower(reason); {
	case strings.Contains(reason, "ratelimit"), code == http.StatusTooManyRequests:
		return err
	case strings.Contains(reason, "quota"):
		return quota.Exceeded(err)
	case code < http.StatusInternalServerError, code == http.StatusNotImplemented:
		return fmt.Errorf("%w: %w", errNoZoneResize, err)
	}
	return err
}
