package signin

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// sessionLabel has a hash of the user's name, and sessionAnnotation the sealed identity.
	sessionLabel      = "turndown.kubecost.com/session-of"
	sessionAnnotation = "turndown.kubecost.com/session"
	versionAnnotation = "turndown.kubecost.com/version"
	sessionVersion    = "1"

	maxSessionsPerUser = 20
	// maxSweep keeps the morning's first sign-in quick.
	maxSweep       = 10
	sessionTimeout = 5 * time.Second
)

// sessions keeps each sign-in in a Lease, and the browser has only a random token for it. So the cookie is small however
// many groups there are, and a sign-out counts for every copy of it, on every replica and after a restart.
type sessions struct {
	client    client.Client
	namespace string
	jar       *jar
}

// key is a hash, so that whoever may read Leases learns no token.
func (s sessions) key(token string) client.ObjectKey {
	return client.ObjectKey{Namespace: s.namespace, Name: fmt.Sprintf("turndown-session-%.16x", sha256.Sum256([]byte(token)))}
}

func (s sessions) begin(ctx context.Context, who Identity, life time.Duration) (token string, err error) {
	ctx, cancel := context.WithTimeout(ctx, sessionTimeout)
	defer cancel()
	token, user, now := rand.Text(), fmt.Sprintf("%.16x", sha256.Sum256([]byte(who.Name))), time.Now()
	if err := s.sweep(ctx, user); err != nil {
		return "", err
	}
	key := s.key(token)
	who.Expires = now.Add(life)
	return token, s.client.Create(ctx, &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: key.Namespace, Name: key.Name, Labels: map[string]string{sessionLabel: user},
			Annotations: map[string]string{versionAnnotation: sessionVersion, sessionAnnotation: seal(s.jar, key.Name, who)},
		},
		Spec: coordinationv1.LeaseSpec{AcquireTime: new(metav1.NewMicroTime(now)), LeaseDurationSeconds: new(int32(life.Seconds()))},
	})
}

// sweep deletes sessions that have expired, and makes room for another of the user's.
func (s sessions) sweep(ctx context.Context, user string) error {
	var list coordinationv1.LeaseList
	if err := s.client.List(ctx, &list, client.InNamespace(s.namespace), client.HasLabels{sessionLabel}); err != nil {
		return err
	}
	leases := slices.DeleteFunc(list.Items, func(l coordinationv1.Lease) bool {
		return l.Spec.AcquireTime == nil || l.Spec.LeaseDurationSeconds == nil
	})
	slices.SortFunc(leases, func(a, b coordinationv1.Lease) int { return b.Spec.AcquireTime.Compare(a.Spec.AcquireTime.Time) })
	own, swept := 0, 0
	for _, lease := range leases {
		if lease.Labels[sessionLabel] == user {
			own++
		}
		expired := time.Since(lease.Spec.AcquireTime.Time).Seconds() > float64(*lease.Spec.LeaseDurationSeconds)
		if expired && swept < maxSweep || lease.Labels[sessionLabel] == user && own >= maxSessionsPerUser {
			swept++
			if err := client.IgnoreNotFound(s.client.Delete(ctx, &lease)); err != nil {
				return err
			}
		}
	}
	return nil
}

// find returns nil for a session that has ended, or never was.
func (s sessions) find(ctx context.Context, token string) (*Identity, error) {
	if token == "" {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), sessionTimeout) // a reader who leaves is no failure to log
	defer cancel()
	var lease coordinationv1.Lease
	if err := s.client.Get(ctx, s.key(token), &lease); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	who, ok := open[Identity](s.jar, lease.Name, lease.Annotations[sessionAnnotation])
	if !ok || lease.Annotations[versionAnnotation] != sessionVersion || !time.Now().Before(who.Expires) {
		return nil, nil
	}
	return &who, nil
}

func (s sessions) end(ctx context.Context, token string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), sessionTimeout) // the tab may be closed at once
	defer cancel()
	key := s.key(token)
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	return client.IgnoreNotFound(s.client.Delete(ctx, lease))
}
