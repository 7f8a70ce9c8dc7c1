// Package rightsize sets containers' requests from the recommendations of
// Kubecost's cost model, as its Kubescaler and its requestsizer routes did.
package rightsize

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
)

const (
	queryTimeout = time.Minute
	maxReply     = 8 << 20
	// maxAmount is beyond any machine, and still fits an int64 in thousandths.
	maxAmount = 1e15
)

// Recommendation is one container's entry in a requestSizingV2 reply.
type Recommendation struct {
	Cluster   string `json:"clusterID"`
	Namespace string `json:"namespace"`
	Kind      string `json:"controllerKind"`
	Name      string `json:"controllerName"`
	Container string `json:"containerName"`
	Request   struct {
		CPU    amount `json:"cpu"`
		Memory amount `json:"memory"`
	} `json:"recommendedRequest"`
}

// amount is a quantity that a container could request. An empty one is zero.
type amount struct{ resource.Quantity }

// The exponent is bounded, since the time to parse a quantity grows with it.
var amountPattern = regexp.MustCompile(`^[\d.]{1,40}([A-Za-z]{0,2}|[eE][-+]?\d\d?)$`)

func (a *amount) UnmarshalJSON(data []byte) error {
	text := strings.Trim(string(data), `"`)
	if text == "" || text == "null" {
		return nil
	}
	if !amountPattern.MatchString(text) || a.Quantity.UnmarshalJSON(data) != nil || a.AsApproximateFloat64() >= maxAmount {
		return fmt.Errorf("%.50q is not an amount of CPU or memory", text)
	}
	return nil
}

// ParseReply reads a requestSizingV2 reply in either of its forms.
func ParseReply(reply []byte) ([]Recommendation, error) {
	var wrapped struct{ Recommendations json.RawMessage }
	if !bytes.HasPrefix(bytes.TrimSpace(reply), []byte("[")) {
		if err := json.Unmarshal(reply, &wrapped); err != nil {
			return nil, err
		}
		reply = wrapped.Recommendations
		if reply == nil {
			return nil, errors.New("it is neither an array nor an object with Recommendations")
		}
	}
	var recommendations []Recommendation
	if err := json.Unmarshal(reply, &recommendations); err != nil {
		return nil, err
	}
	return recommendations, nil
}

// A query is one question to the cost model. Workloads that would ask the same share it.
type query struct {
	namespace, window string
	cpu, memory       float64
}

func (q query) ask(ctx context.Context, costModel *url.URL) ([]Recommendation, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	target := costModel.JoinPath("savings", "requestSizingV2")
	target.RawQuery = url.Values{
		"window":               {q.window},
		"targetCPUUtilization": {strconv.FormatFloat(q.cpu, 'f', -1, 64)},
		"targetRAMUtilization": {strconv.FormatFloat(q.memory, 'f', -1, 64)},
		"filter":               {"namespace:" + strconv.Quote(q.namespace)},
	}.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close() //nolint:errcheck // nothing was written
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the cost model answered %s", response.Status)
	}
	reply, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxReply))
	if err != nil {
		return nil, fmt.Errorf("reading a reply of at most 8 MiB: %w", err)
	}
	recommendations, err := ParseReply(reply)
	if err != nil {
		return nil, fmt.Errorf("the cost model's reply is malformed: %w", err)
	}
	return recommendations, nil
}
