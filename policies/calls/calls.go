// Package calls finds the Services of other namespaces that a workload's settings name.
//
// Settings may hold passwords, so nothing of their text is kept: a result has only the names of Services that exist.
package calls

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Service is what is kept of one.
type Service struct {
	types.NamespacedName
	addresses []string
	// alias is the host that one of type ExternalName stands for.
	alias string
}

// NewService trims a Service.
func NewService(service *corev1.Service) Service {
	return Service{
		NamespacedName: types.NamespacedName{Namespace: service.Namespace, Name: service.Name},
		addresses:      service.Spec.ClusterIPs, alias: service.Spec.ExternalName,
	}
}

// Directory resolves host names as the cluster's DNS would.
type Directory struct {
	byName    map[types.NamespacedName]Service
	byAddress map[string]Service
}

// NewDirectory indexes the Services.
func NewDirectory(services []Service) *Directory {
	d := &Directory{byName: map[types.NamespacedName]Service{}, byAddress: map[string]Service{}}
	for _, service := range services {
		d.byName[service.NamespacedName] = service
		for _, address := range service.addresses {
			if address != corev1.ClusterIPNone {
				d.byAddress[address] = service
			}
		}
	}
	return d
}

// Settings are the Services that a ConfigMap names, by its keys.
type Settings map[string][]types.NamespacedName

// InConfigMap returns nil for one that names none.
func (d *Directory) InConfigMap(configMap *corev1.ConfigMap) (found Settings) {
	for key, value := range configMap.Data {
		if named := d.named(value, []string{configMap.Namespace}); len(named) > 0 && !isProxyBypass(key) {
			if found == nil {
				found = Settings{}
			}
			found[key] = named
		}
	}
	return found
}

// InPod lists the Services that a pod names in its env, its commands, and the ConfigMaps that it reads.
func (d *Directory) InPod(namespace string, pod *corev1.PodSpec, configMap func(name string) Settings) sets.Set[types.NamespacedName] {
	found, searched := sets.New[types.NamespacedName](), []string{namespace}
	if pod.DNSConfig != nil {
		for _, domain := range pod.DNSConfig.Searches {
			if other, _, isCluster := strings.Cut(domain, ".svc"); isCluster {
				searched = append(searched, other)
			}
		}
	}
	read := func(name string, only ...corev1.KeyToPath) {
		for key, named := range configMap(name) {
			if len(only) == 0 || slices.ContainsFunc(only, func(item corev1.KeyToPath) bool { return item.Key == key }) {
				found.Insert(named...)
			}
		}
	}
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, text := range textsOf(container) {
			found.Insert(d.named(text, searched)...)
		}
		for _, variable := range container.Env {
			if from := variable.ValueFrom; from != nil && from.ConfigMapKeyRef != nil {
				read(from.ConfigMapKeyRef.Name, corev1.KeyToPath{Key: from.ConfigMapKeyRef.Key})
			}
		}
		for _, from := range container.EnvFrom {
			if from.ConfigMapRef != nil {
				read(from.ConfigMapRef.Name)
			}
		}
	}
	for _, volume := range pod.Volumes {
		if volume.ConfigMap != nil {
			read(volume.ConfigMap.Name, volume.ConfigMap.Items...)
		}
		if volume.Projected == nil {
			continue
		}
		for _, source := range volume.Projected.Sources {
			if source.ConfigMap != nil {
				read(source.ConfigMap.Name, source.ConfigMap.Items...)
			}
		}
	}
	return found
}

// textsOf returns a container's variables and arguments, with each $(NAME) filled in as the kubelet does.
func textsOf(container corev1.Container) (texts []string) {
	const longest = 253 // of a host name, which also keeps variables that repeat each other from growing without bound
	values := map[string]string{}
	expand := func(text string) string {
		parts := strings.Split(text, "$(")
		for i, part := range parts[1:] {
			if name, rest, closed := strings.Cut(part, ")"); closed && values[name] != "" && len(values[name]) <= longest {
				parts[i+1] = values[name] + rest
			} else {
				parts[i+1] = "$(" + part
			}
		}
		return strings.Join(parts, "")
	}
	for _, variable := range container.Env {
		if values[variable.Name] = expand(variable.Value); !isProxyBypass(variable.Name) {
			texts = append(texts, values[variable.Name])
		}
	}
	for _, argument := range slices.Concat(container.Command, container.Args) {
		texts = append(texts, expand(argument))
	}
	return texts
}

// named lists the Services in a text that are outside the first of the namespaces in which short names are searched.
func (d *Directory) named(text string, searched []string) (found []types.NamespacedName) {
	for host := range hostsIn(text) {
		service, exists := d.resolve(strings.ToLower(host), searched)
		if exists && service.alias != "" {
			service, exists = d.resolve(strings.TrimSuffix(service.alias, "."), nil)
		}
		if exists && service.Namespace != searched[0] && !slices.Contains(found, service.NamespacedName) {
			found = append(found, service.NamespacedName)
		}
	}
	return found
}

// resolve takes an address, SERVICE, or [POD.]SERVICE.NAMESPACE[.svc[.DOMAIN]].
func (d *Directory) resolve(host string, searched []string) (Service, bool) {
	if !strings.Contains(host, ".") {
		for _, namespace := range searched {
			if service, exists := d.byName[types.NamespacedName{Namespace: namespace, Name: host}]; exists {
				return service, true
			}
		}
		return Service{}, false
	}
	if service, exists := d.byAddress[host]; exists {
		return service, true
	}
	host, _, qualified := strings.Cut(host+".", ".svc.")
	labels := strings.Split(strings.TrimSuffix(host, "."), ".")
	if len(labels) < 2 || len(labels) > 3 && !qualified {
		return Service{}, false
	}
	service, exists := d.byName[types.NamespacedName{Namespace: labels[len(labels)-1], Name: labels[len(labels)-2]}]
	// Only a headless Service has names for its pods.
	return service, exists && (len(labels) == 2 || qualified || slices.Contains(service.addresses, corev1.ClusterIPNone))
}
