package sites

import (
	"strconv"
	"strings"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

// WakerUser is who the waker is to the API server.
const WakerUser = "system:serviceaccount:" + v1alpha1.WakerNamespace + ":" + wakerName

const wakerName = "turndown-waker"

// Waker is a running `turndown waker`.
type Waker struct {
	*harness.Server
	Address string

	env                   *harness.Env
	metricsURL, healthURL string
}

// StartWaker runs a waker as its shipped ServiceAccount, and waits until it is ready. It needs the component on-demand.
func StartWaker(t harness.T, env *harness.Env, address string, flags ...string) *Waker {
	t.Helper()
	config, err := env.AsServiceAccount(t.Context(), v1alpha1.WakerNamespace, wakerName)
	harness.Check(t, err)
	metrics, health := harness.FreeAddress(t), harness.FreeAddress(t)
	args := append([]string{"waker", "--address=" + address, "--metrics-addr=" + metrics, "--health-addr=" + health}, flags...)
	w := &Waker{
		Server:  harness.Command{Kubeconfig: env.KubeconfigFor(t, config)}.Start(t, args...),
		Address: address, env: env, metricsURL: "http://" + metrics, healthURL: "http://" + health,
	}
	w.AwaitReady(t)
	return w
}

// AwaitReady waits as the readiness probe does.
func (w *Waker) AwaitReady(t harness.T) {
	t.Helper()
	w.AwaitURL(t, w.healthURL+"/readyz")
}

// Publish makes it a ready endpoint of the wakers' Service.
func (w *Waker) Publish(t harness.T) {
	t.Helper()
	Publish(t, w.env, Service(v1alpha1.WakerNamespace, wakerName), w.Address)
}

// Withdraw undoes Publish.
func (w *Waker) Withdraw(t harness.T) {
	t.Helper()
	Withdraw(t, w.env, Service(v1alpha1.WakerNamespace, wakerName), w.Address)
}

// Metric returns the value of one series, which is named with its labels.
func (w *Waker) Metric(t harness.T, series string) float64 {
	t.Helper()
	page, err := harness.Fetch(t.Context(), w.metricsURL+"/metrics")
	harness.Check(t, err)
	_, rest, _ := strings.Cut(page, "\n"+series+" ")
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		t.Fatalf("the waker has no metric %s", series)
	}
	return value
}
