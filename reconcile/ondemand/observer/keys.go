package observer

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"fmt"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// Each end makes a key when it starts, and puts the fingerprint of its certificate on an object in the observer's namespace.
// So RBAC decides who is trusted, and no secret is ever stored. The two kinds differ so that no observer can pose as the controller.
const (
	fingerprintKey = "turndown.kubecost.com/fingerprint-v1"

	// Port is where an observer listens.
	Port = 19782
	// Path is where it takes a sockets.Query, and answers with a sockets.Node.
	Path = "/v1/sockets"
)

func controllerKey() client.Object {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.ObserverNamespace, Name: "turndown-controller-key"}}
}

func observerKey(pod string) client.Object {
	return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.ObserverNamespace, Name: pod}}
}

// newCertificate has no name and no dates, as only its fingerprint is ever checked.
func newCertificate() (tls.Certificate, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return tls.Certificate{}, err
	}
	signed, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	return tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: private}, err
}

func fingerprint(certificate []byte) string {
	sum := sha256.Sum256(certificate)
	return hex.EncodeToString(sum[:])
}

// publish writes only if the object lacks the fingerprint.
func publish(ctx context.Context, c client.Client, on client.Object, own tls.Certificate) error {
	_, err := controllerutil.CreateOrUpdate(ctx, c, on, func() error {
		on.SetAnnotations(map[string]string{fingerprintKey: fingerprint(own.Certificate[0])})
		return nil
	})
	return err
}

// published returns the check that the other end of a connection has the key that an object names.
func published(ctx context.Context, c client.Client, on client.Object) (verify func(tls.ConnectionState) error, _ error) {
	if err := c.Get(ctx, client.ObjectKeyFromObject(on), on); err != nil {
		return nil, err
	}
	return func(state tls.ConnectionState) error {
		if len(state.PeerCertificates) == 0 || fingerprint(state.PeerCertificates[0].Raw) != on.GetAnnotations()[fingerprintKey] {
			return fmt.Errorf("its key is not the one that %s names", client.ObjectKeyFromObject(on))
		}
		return nil
	}, nil
}
