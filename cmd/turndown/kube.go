package main

import (
	"fmt"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
	"github.com/turndown-gitops/turndown/reconcile/kube"
)

// kubeFlags are the flags that say which cluster a command talks to.
type kubeFlags struct {
	kubeconfig      string
	context         string
	namespace       string
	systemNamespace string
	as              rest.ImpersonationConfig
}

func (k *kubeFlags) bind(flags *pflag.FlagSet) {
	flags.StringVar(&k.kubeconfig, "kubeconfig", "", "path to the kubeconfig file")
	flags.StringVar(&k.context, "context", "", "name of the kubeconfig context to use")
	flags.StringVar(&k.as.UserName, "as", "", "user or ServiceAccount to impersonate")
	flags.StringArrayVar(&k.as.Groups, "as-group", nil, "group to impersonate, with --as; may be repeated")
	flags.StringVarP(&k.namespace, "namespace", "n", "", "namespace to work in")
	flags.StringVar(&k.systemNamespace, "system-namespace", "turndown", "namespace of the controller")
}

func (k *kubeFlags) loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = k.kubeconfig
	overrides := &clientcmd.ConfigOverrides{CurrentContext: k.context}
	overrides.Context.Namespace = k.namespace
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
}

func (k *kubeFlags) config() (*rest.Config, error) {
	if k.as.UserName == "" && len(k.as.Groups) > 0 {
		return nil, usagef("--as-group goes with --as")
	}
	config, err := k.loader().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("no cluster is configured: set --kubeconfig or KUBECONFIG")
	}
	if err != nil {
		return nil, err
	}
	// The loader's overrides would not reach the config of a pod.
	if k.as.UserName != "" {
		config.Impersonate = k.as
	}
	config.QPS = -1 // the server's priority and fairness does the limiting
	config.UserAgent = "turndown/" + buildVersion()
	return config, nil
}

// client reads from the API server directly, with no cache.
func (k *kubeFlags) client() (client.WithWatch, error) {
	config, err := k.config()
	if err != nil {
		return nil, err
	}
	return client.NewWithWatch(config, client.Options{Scheme: kube.Scheme})
}

func (k *kubeFlags) cluster() (inspect.Cluster, error) {
	config, err := k.config()
	if err != nil {
		return inspect.Cluster{}, err
	}
	c, err := client.New(config, client.Options{Scheme: kube.Scheme})
	return inspect.Cluster{Config: config, Client: c, SystemNamespace: k.systemNamespace}, err
}
