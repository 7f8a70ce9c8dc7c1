// Package sites puts real servers and real wakers behind Services, in a cluster that runs no containers.
// Where the cluster has no EndpointSlice controller, Publish and Withdraw play its part.
package sites

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/e2e/harness"
)

// Ours matches the slices that lead to the waker.
var Ours = client.MatchingLabels{discoveryv1.LabelManagedBy: "turndown.kubecost.com"}

// Listen opens a port until the test ends.
func Listen(t harness.T, address string) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp4", net.JoinHostPort(address, "0"))
	harness.Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// NewServer returns one for HTTP/1 and unencrypted HTTP/2.
func NewServer(handler http.Handler) *http.Server {
	server := &http.Server{Handler: handler, Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	return server
}

// Serve runs such a server until the test ends.
func Serve(t harness.T, address string, handler http.Handler) net.Listener {
	t.Helper()
	server, listener := NewServer(handler), Listen(t, address)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return listener
}

// Port is a Service's port whose target is a listener.
func Port(name string, target net.Listener) corev1.ServicePort {
	return corev1.ServicePort{Name: name, TargetPort: intstr.FromInt(target.Addr().(*net.TCPAddr).Port)}
}

// Service builds one for the pods labelled app=name. Its ports are numbered from 80.
func Service(namespace, name string, ports ...corev1.ServicePort) *corev1.Service {
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       corev1.ServiceSpec{Selector: map[string]string{"app": name}},
	}
	for i, port := range ports {
		port.Port = int32(80 + i)
		service.Spec.Ports = append(service.Spec.Ports, port)
	}
	return service
}

// OwnSlice builds the slice that gives a Service one ready endpoint of its own.
func OwnSlice(service *corev1.Service, address string) *discoveryv1.EndpointSlice {
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: service.Namespace, Name: service.Name + "-" + address,
			Labels: map[string]string{discoveryv1.LabelServiceName: service.Name, discoveryv1.LabelManagedBy: harness.FieldManager},
		},
		AddressType: discoveryv1.AddressTypeIPv4,
		Endpoints:   []discoveryv1.Endpoint{{Addresses: []string{address}, Conditions: discoveryv1.EndpointConditions{Ready: new(true)}}},
	}
	for _, port := range service.Spec.Ports {
		slice.Ports = append(slice.Ports, discoveryv1.EndpointPort{Name: &port.Name, Port: &port.TargetPort.IntVal})
	}
	return slice
}

// Publish gives a Service a ready endpoint of its own.
func Publish(t harness.T, env *harness.Env, service *corev1.Service, address string) {
	t.Helper()
	harness.Check(t, client.IgnoreAlreadyExists(env.Client.Create(t.Context(), OwnSlice(service, address))))
}

// Withdraw takes that endpoint away.
func Withdraw(t harness.T, env *harness.Env, service *corev1.Service, address string) {
	t.Helper()
	env.Delete(t, OwnSlice(service, address))
}

// Follow keeps that endpoint there while the Deployment of the Service's name has a ready pod, until the test ends.
func Follow(t harness.T, env *harness.Env, service *corev1.Service, address string) {
	ctx, cancel := context.WithCancel(t.Context())
	t.Cleanup(cancel)
	key, slice, published := client.ObjectKeyFromObject(service), OwnSlice(service, address), false
	// What fails is tried again: a test may take the API server away.
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		var deployment appsv1.Deployment
		switch err := env.Client.Get(ctx, key, &deployment); {
		case err != nil || published == (deployment.Status.ReadyReplicas > 0):
		case published:
			published = client.IgnoreNotFound(env.Client.Delete(ctx, slice)) != nil
		default:
			published = client.IgnoreAlreadyExists(env.Client.Create(ctx, slice.DeepCopy())) == nil
		}
	}, 200*time.Millisecond)
}

// WakerAddress returns where a proxy would find the waker for one port of a Service.
func WakerAddress(ctx context.Context, env *harness.Env, service *corev1.Service, port string) (string, error) {
	var list discoveryv1.EndpointSliceList
	selector := client.MatchingLabels{discoveryv1.LabelServiceName: service.Name, discoveryv1.LabelManagedBy: Ours[discoveryv1.LabelManagedBy]}
	if err := env.Client.List(ctx, &list, client.InNamespace(service.Namespace), selector); err != nil {
		return "", err
	}
	for _, slice := range list.Items {
		ready := slices.IndexFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return *e.Conditions.Ready })
		for _, own := range slice.Ports {
			if *own.Name == port && ready >= 0 {
				return net.JoinHostPort(slice.Endpoints[ready].Addresses[0], strconv.Itoa(int(*own.Port))), nil
			}
		}
	}
	return "", fmt.Errorf("port %q of Service %s/%s does not lead to a waker", port, service.Namespace, service.Name)
}

// AwaitWakerAddress waits until there is a WakerAddress.
func AwaitWakerAddress(t harness.T, env *harness.Env, service *corev1.Service, port string) (address string) {
	t.Helper()
	harness.Eventually(t, func() (err error) {
		address, err = WakerAddress(t.Context(), env, service, port)
		return err
	})
	return address
}

// NoSlices returns an error if a slice leads to the waker, in one namespace or in any.
func NoSlices(ctx context.Context, env *harness.Env, namespace string) error {
	var list discoveryv1.EndpointSliceList
	err := env.Client.List(ctx, &list, client.InNamespace(namespace), Ours)
	if err == nil && len(list.Items) > 0 {
		err = fmt.Errorf("the EndpointSlice %s/%s is left, with %v", list.Items[0].Namespace, list.Items[0].Name, list.Items[0].Annotations)
	}
	return err
}
