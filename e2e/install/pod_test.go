package install

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/tools"
)

func installedDeployment(t *testing.T, env *harness.Env, namespace string) *appsv1.Deployment {
	t.Helper()
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "turndown"}}
	env.Get(t, deployment)
	return deployment
}

// asProcess does a kubelet's part, since the local cluster runs no containers.
// The command has the pod's ServiceAccount and variables, and its Secrets in a folder.
func asProcess(t *testing.T, env *harness.Env, namespace, name string, pod corev1.PodSpec) harness.Command {
	t.Helper()
	config, err := env.AsServiceAccount(t.Context(), namespace, pod.ServiceAccountName)
	harness.Check(t, err)
	command := harness.Command{Kubeconfig: env.KubeconfigFor(t, config)}

	root, container := t.TempDir(), pod.Containers[0]
	for _, mount := range container.VolumeMounts {
		harness.WriteFiles(t, filepath.Join(root, mount.MountPath), volumeFiles(t, env, namespace, pod, mount.Name))
	}
	fields := map[string]string{"metadata.name": name, "metadata.namespace": namespace}
	for _, variable := range container.Env {
		value := variable.Value
		switch from := variable.ValueFrom; {
		case from != nil && from.FieldRef != nil:
			value = fields[from.FieldRef.FieldPath]
		case strings.HasPrefix(value, "/etc/turndown/"):
			value = filepath.Join(root, value)
		}
		command.Env = append(command.Env, variable.Name+"="+value)
	}
	return command
}

func volumeFiles(t *testing.T, env *harness.Env, namespace string, pod corev1.PodSpec, name string) harness.Files {
	t.Helper()
	files := harness.Files{"..data/.keep": ""} // even a missing Secret's volume has this folder
	for _, volume := range pod.Volumes {
		if volume.Name != name || volume.Secret == nil {
			continue
		}
		var secret corev1.Secret
		err := env.Client.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: volume.Secret.SecretName}, &secret)
		harness.Check(t, client.IgnoreNotFound(err))
		for key, value := range secret.Data {
			files[key] = string(value)
		}
	}
	return files
}

// startReplica runs one pod of the installed Deployment.
func startReplica(t *testing.T, env *harness.Env, namespace, name string) *harness.Controller {
	t.Helper()
	pod := installedDeployment(t, env, namespace).Spec.Template.Spec
	metrics, health := harness.FreeAddress(t), harness.FreeAddress(t)
	args := append(pod.Containers[0].Args, "--metrics-addr="+metrics, "--health-addr="+health)
	replica := &harness.Controller{
		Server:     asProcess(t, env, namespace, name, pod).Start(t, args...),
		MetricsURL: "http://" + metrics,
		HealthURL:  "http://" + health,
	}
	replica.AwaitURL(t, replica.HealthURL+pod.Containers[0].LivenessProbe.HTTPGet.Path)
	replica.AwaitURL(t, replica.HealthURL+pod.Containers[0].ReadinessProbe.HTTPGet.Path)
	return replica
}

// field decodes one part of an object.
func field(t *testing.T, object *unstructured.Unstructured, into any, path ...string) {
	t.Helper()
	fields, _, err := unstructured.NestedMap(object.Object, path...)
	harness.Check(t, err)
	harness.Check(t, runtime.DefaultUnstructuredConverter.FromUnstructured(fields, into))
}

// shell is an administrator's bash, with turndown and kubectl on its PATH.
func shell(t *testing.T, env *harness.Env) harness.Command {
	t.Helper()
	bin := t.TempDir()
	harness.Check(t, os.Symlink(harness.Binary(t), filepath.Join(bin, "turndown")))
	harness.Check(t, os.Symlink(harness.Tool(t, tools.Kubectl), filepath.Join(bin, "kubectl")))
	return harness.Command{Path: "bash", Dir: t.TempDir(), Kubeconfig: env.Kubeconfig, Env: []string{
		"PATH=" + bin + string(os.PathListSeparator) + os.Getenv("PATH"), "KUBECACHEDIR=" + filepath.Join(env.Dir, "cache"),
	}}
}
