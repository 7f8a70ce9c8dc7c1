package meter

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/api"
	prometheus "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/policies/prices"
)

const quoteInterval = 10 * time.Minute

// answers are what a Prometheus said of prices.
type answers struct {
	at                  time.Time
	openCost, karpenter []prices.Sample
}

// askForPrices runs beside the readings, so that a slow Prometheus delays none.
func (m *Meter) askForPrices(ctx context.Context) {
	evaluated, clock := m.Store.Subscribe(), m.Store.Clock()
	var askedURL string
	var askedAt time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-evaluated:
		}
		url := m.Store.Evaluation().Config.Limits.PrometheusURL
		if url == "" || url == askedURL && clock.Since(askedAt) < quoteInterval {
			continue
		}
		askedURL, askedAt = url, clock.Now()
		openCost, openCostErr := query(ctx, url, prices.OpenCostQuery)
		karpenter, karpenterErr := query(ctx, url, prices.KarpenterQuery)
		if err := errors.Join(openCostErr, karpenterErr); err != nil {
			log.FromContext(ctx).Error(err, "Could not ask Prometheus for prices, so the last ones stand")
			continue
		}
		m.answers.Store(&answers{askedAt, openCost, karpenter})
		m.asked.Raise()
	}
}

func query(ctx context.Context, url, question string) (samples []prices.Sample, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	server, err := api.NewClient(api.Config{Address: url})
	if err != nil {
		return nil, err
	}
	answer, _, err := prometheus.NewAPI(server).Query(ctx, question, time.Time{})
	vector, _ := answer.(model.Vector)
	for _, series := range vector {
		sample := prices.Sample{Labels: map[string]string{}, Value: float64(series.Value)}
		for name, value := range series.Metric {
			sample.Labels[string(name)] = string(value)
		}
		samples = append(samples, sample)
	}
	return samples, err
}
