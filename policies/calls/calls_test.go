package calls_test

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/policies/calls"
)

func called(pod *corev1.PodSpec) (names []string) {
	service := func(namespace, name, alias string, addresses ...string) calls.Service {
		return calls.NewService(&corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: corev1.ServiceSpec{ExternalName: alias, ClusterIPs: addresses},
		})
	}
	directory := calls.NewDirectory([]calls.Service{
		service("data", "postgres", "", "10.96.0.7"), service("data", "kafka", "", "None"), service("shop", "cart", ""), service("other", "cart", ""),
		service("shop", "db", "postgres.data.svc.cluster.local."), service("shop", "mail", "mail.example.com"),
	})
	settings := directory.InConfigMap(&corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop"}, Data: map[string]string{"db": "host: postgres.data\r\n", "queue": "kafka.data:9092"},
	})
	for name := range directory.InPod("shop", pod, func(name string) calls.Settings { return map[string]calls.Settings{"app": settings}[name] }) {
		names = append(names, name.Name)
	}
	return names
}

func TestAddresses(t *testing.T) {
	for want, values := range map[string][]string{
		"postgres": {
			"postgres.data", "postgres.data:5432", "postgres.data.svc", "POSTGRES.data.svc.cluster.local.", "jdbc:postgresql://postgres.data/shop",
			"postgres://me:secret@postgres.data:5432", "--host=postgres.data", `{"host": "postgres.data"}`, "${DB:-postgres.data}", "10.96.0.7:5432",
			"db:5432", "dns:///postgres.data:5432", `{"url": "http:\/\/postgres.data"}`, "?to=http%3A%2F%2Fpostgres.data", `a\npostgres.data`,
			"me:secret@postgres.data", "me@postgres.data:5432", "postgres://me@postgres.data", "-Dhttp.nonProxyHosts=kafka.data -Ddb=postgres.data",
		},
		"kafka": {"kafka-0.kafka.data:9092,kafka-1.kafka.data.svc:9092"},
		"": {
			"cart:7070", "cart.shop", "postgres", "postgres.data.example.com", "my-postgres.data", "my_postgres.data", "/var/postgres.data",
			"# postgres.data", "postgres.data=/var/lib", "postgres.data: /var/lib", "www.postgres.data", "mail", "110.96.0.7", "redis.data", "None",
			"ops@postgres.data", "x # was postgres.data", "; old = postgres.data", "no_proxy: localhost,postgres.data", "NO_PROXY=",
		},
	} {
		for _, value := range values {
			got := called(&corev1.PodSpec{Containers: []corev1.Container{{Env: []corev1.EnvVar{{Value: value}}}}})
			NewWithT(t).Expect(append(got, "")[0]).To(Equal(want), value)
		}
	}
}

func TestWhereAddressesAreLookedFor(t *testing.T) {
	for spec, want := range map[string][]string{
		`initContainers: [{command: [sh, -c, "until nc postgres.data 5432; do sleep 1; done"]}]`:  {"postgres"},
		`containers: [{env: [{name: NS, value: data}], args: ["--db=postgres.$(NS)"]}]`:           {"postgres"},
		`{dnsConfig: {searches: [data.svc.cluster.local]}, containers: [{args: ["kafka:9092"]}]}`: {"kafka"},
		`containers: [{env: [{valueFrom: {configMapKeyRef: {name: app, key: queue}}}]}]`:          {"kafka"},
		`containers: [{envFrom: [{configMapRef: {name: app}}]}]`:                                  {"kafka", "postgres"},
		`volumes: [{configMap: {name: app, items: [{key: db}]}}]`:                                 {"postgres"},
		`volumes: [{projected: {sources: [{configMap: {name: app}}]}}]`:                           {"kafka", "postgres"},
		`containers: [{env: [{name: NO_PROXY, value: "localhost,postgres.data"}]}]`:               {},
		`containers: [{image: postgres.data/app, envFrom: [{configMapRef: {name: another}}]}]`:    {},
	} {
		var pod corev1.PodSpec
		NewWithT(t).Expect(yaml.UnmarshalStrict([]byte(spec), &pod)).To(Succeed())
		NewWithT(t).Expect(called(&pod)).To(ConsistOf(want), spec)
	}
}
