package hook

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/conversion"
	"k8s.io/apimachinery/pkg/types"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/hooks"
	"github.com/turndown-gitops/turndown/reconcile/kube/record"
)

const sentPrefix = "turndown-messages-"

var sentKind = record.Kind{Label: "messages", Version: 1, FieldManager: fieldManager}

// sentFile is the stored form of what one hook has sent. It has a ConfigMap of its own, since status must not grow with the namespaces.
type sentFile struct {
	Version    int                `json:"version"`
	Namespaces hooks.SentMessages `json:"namespaces"`
}

// sentMessages has either what a hook has sent, or the reason why that cannot be read.
type sentMessages struct {
	key      string
	messages hooks.SentMessages
	// object is nil until the first is stored.
	object *corev1.ConfigMap
	err    error
}

func (c *Controller) sentName(key string) types.NamespacedName {
	return types.NamespacedName{Namespace: c.SystemNamespace, Name: sentPrefix + key}
}

func decodeSent(object *corev1.ConfigMap) sentMessages {
	var file sentFile
	if err := sentKind.Decode(object, &file); err != nil {
		err = fmt.Errorf("no message is sent while the ConfigMap %s/%s cannot be read (%w): delete it to start afresh",
			object.Namespace, object.Name, err)
		return sentMessages{object: object, err: err}
	}
	return sentMessages{key: strings.TrimPrefix(object.Name, sentPrefix), messages: file.Namespaces, object: object}
}

func (c *Controller) readSent(ctx context.Context, key string) (sentMessages, error) {
	object, err := record.Get(ctx, c.Client, c.sentName(key))
	if object == nil {
		return sentMessages{key: key}, err
	}
	return decodeSent(object), nil
}

// storeSent fails if lock is set and another has written since the read, so that two replicas cannot both claim a message.
func (c *Controller) storeSent(ctx context.Context, stored *sentMessages, messages hooks.SentMessages, lock bool) (err error) {
	seen := stored.object.DeepCopy()
	if seen != nil && !lock {
		seen.ResourceVersion = ""
	}
	stored.object, err = sentKind.Write(ctx, c.Client, c.sentName(stored.key), sentFile{sentKind.Version, messages}, seen)
	return err
}

var sameMessages = conversion.EqualitiesOrDie(time.Time.Equal)

// wasStored reports whether a write took effect though it returned an error, as it does when its reply is lost.
// Its claims would otherwise stand for messages that nobody sends.
func (c *Controller) wasStored(ctx context.Context, stored *sentMessages, messages hooks.SentMessages) bool {
	found, err := c.readSent(ctx, stored.key)
	if err != nil || found.object == nil || !sameMessages.DeepEqual(found.messages, messages) {
		return false
	}
	stored.object = found.object
	return true
}

// withMessages returns a schedule whose status has one record for each of its hooks that has sent messages.
func (r *run) withMessages(schedule *v1alpha1.TurndownSchedule) *v1alpha1.TurndownSchedule {
	if listed, _ := r.sent.Status(); !listed {
		return schedule
	}
	updated := *schedule
	updated.Status.Hooks = slices.Clone(schedule.Status.Hooks)
	for _, hook := range schedule.Spec.Hooks {
		if !hooks.IsMessage(hook) {
			continue
		}
		isOwn := func(status v1alpha1.HookStatus) bool { return status.Name == hook.Name }
		updated.Status.Hooks = slices.DeleteFunc(updated.Status.Hooks, isOwn)
		stored, _ := r.sent.Get(r.sentName(hooks.Key(hook)))
		record, ok := stored.messages.Status(hook.Name)
		if stored.err != nil {
			record.For, record.Error, ok = stored.object.CreationTimestamp, stored.err.Error(), true
		}
		if ok {
			updated.Status.Hooks = append(updated.Status.Hooks, record)
		}
	}
	return &updated
}
