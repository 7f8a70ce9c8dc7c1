package hook

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/conversion"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/hooks"
)

const (
	ledgerKind    = "messages"
	ledgerPrefix  = "turndown-messages-"
	ledgerKey     = "messages.json"
	ledgerVersion = 1
)

// ledgerFile is the stored form of one hook's ledger. It has a ConfigMap of its own, since status must not grow with the namespaces.
type ledgerFile struct {
	Version    int                `json:"version"`
	Namespaces hooks.SentMessages `json:"namespaces"`
}

// storedLedger has either a ledger or the reason why it cannot be read.
type storedLedger struct {
	key    string
	ledger hooks.SentMessages
	// object is nil until the ledger is first stored.
	object *corev1.ConfigMap
	err    error
}

func (c *Controller) ledgerName(key string) types.NamespacedName {
	return types.NamespacedName{Namespace: c.SystemNamespace, Name: ledgerPrefix + key}
}

func decodeLedger(object *corev1.ConfigMap) storedLedger {
	stored := storedLedger{key: strings.TrimPrefix(object.Name, ledgerPrefix), object: object}
	var file ledgerFile
	err := json.Unmarshal([]byte(object.Data[ledgerKey]), &file)
	if err == nil && file.Version != ledgerVersion {
		err = fmt.Errorf("it has version %d, and this turndown reads %d", file.Version, ledgerVersion)
	}
	if err != nil {
		stored.err = fmt.Errorf("no message is sent while the ConfigMap %s/%s cannot be read (%w): delete it to start afresh", object.Namespace, object.Name, err)
	} else {
		stored.ledger = file.Namespaces
	}
	return stored
}

func (c *Controller) readLedger(ctx context.Context, key string) (storedLedger, error) {
	object := &corev1.ConfigMap{}
	if err := c.Client.Get(ctx, c.ledgerName(key), object); err != nil {
		return storedLedger{key: key}, client.IgnoreNotFound(err)
	}
	return decodeLedger(object), nil
}

// storeLedger fails if lock is set and another has written since the ledger was read, so that two replicas cannot both claim a message.
func (c *Controller) storeLedger(ctx context.Context, stored *storedLedger, ledger hooks.SentMessages, lock bool) error {
	encoded, err := json.Marshal(ledgerFile{ledgerVersion, ledger})
	if err != nil {
		return err
	}
	name := c.ledgerName(stored.key)
	object := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name, Labels: map[string]string{v1alpha1.RecordLabel: ledgerKind}},
		Data:       map[string]string{ledgerKey: string(encoded)},
	}
	if stored.object == nil {
		err = c.Client.Create(ctx, object, client.FieldOwner(fieldManager))
	} else {
		if lock {
			object.ResourceVersion = stored.object.ResourceVersion
		}
		err = c.Client.Patch(ctx, object, client.Merge, client.FieldOwner(fieldManager))
	}
	if err == nil {
		stored.object = object
	}
	return err
}

var sameLedger = conversion.EqualitiesOrDie(time.Time.Equal)

// wasStored reports whether a write took effect though it returned an error, as it does when its reply is lost.
// Its claims would otherwise stand for messages that nobody sends.
func (c *Controller) wasStored(ctx context.Context, stored *storedLedger, ledger hooks.SentMessages) bool {
	found, err := c.readLedger(ctx, stored.key)
	if err != nil || found.object == nil || !sameLedger.DeepEqual(found.ledger, ledger) {
		return false
	}
	stored.object = found.object
	return true
}

// withMessages returns a schedule whose status has one record for each of its hooks that has sent messages.
func (r *run) withMessages(schedule *v1alpha1.TurndownSchedule) *v1alpha1.TurndownSchedule {
	if listed, _ := r.ledgers.Status(); !listed {
		return schedule
	}
	updated := *schedule
	updated.Status.Hooks = slices.Clone(schedule.Status.Hooks)
	for _, hook := range schedule.Spec.Hooks {
		if !hooks.IsMessage(hook) {
			continue
		}
		updated.Status.Hooks = slices.DeleteFunc(updated.Status.Hooks, func(record v1alpha1.HookStatus) bool { return record.Name == hook.Name })
		stored, _ := r.ledgers.Get(r.ledgerName(hooks.Key(hook)))
		record, ok := stored.ledger.Status(hook.Name)
		if stored.err != nil {
			record.For, record.Error, ok = stored.object.CreationTimestamp, stored.err.Error(), true
		}
		if ok {
			updated.Status.Hooks = append(updated.Status.Hooks, record)
		}
	}
	return &updated
}
