package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/turndown-gitops/turndown/e2e/cluster/process"
)

const (
	certFile       = "server.crt"
	keyFile        = "server.key"
	tokenFile      = "tokens.csv"
	signingKeyFile = "service-accounts.key"
)

func (c *Cluster) writeCredentials(context.Context) (err error) {
	if c.address, err = process.FreeAddress(); err != nil {
		return err
	}
	host := cmp.Or(c.options.RealNodesAt, "127.0.0.1")
	c.address = strings.Replace(c.address, "127.0.0.1", host, 1)
	certificate, key, err := cert.GenerateSelfSignedCertKey(host, []net.IP{net.ParseIP(apiServerService)}, nil)
	if err != nil {
		return err
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	token := rand.Text()
	for name, content := range map[string][]byte{
		certFile: certificate, keyFile: key, signingKeyFile: signingKey,
		tokenFile: fmt.Appendf(nil, "%s,admin,admin,system:masters\n", token),
	} {
		if err := os.WriteFile(c.path(name), content, 0o600); err != nil {
			return err
		}
	}
	c.Config = &rest.Config{
		Host: "https://" + c.address, BearerToken: token, QPS: -1,
		TLSClientConfig: rest.TLSClientConfig{CAData: certificate},
		WarningHandler:  rest.NoWarnings{},
	}
	if c.Clientset, err = kubernetes.NewForConfig(c.Config); err != nil {
		return err
	}
	c.Kubeconfig, err = c.WriteKubeconfig(c.Config)
	return err
}

// WriteKubeconfig saves a configuration in the cluster's folder and returns the file's path.
func (c *Cluster) WriteKubeconfig(config *rest.Config) (string, error) {
	const name = "local"
	path := c.path("kubeconfig-" + rand.Text()[:8])
	return path, clientcmd.WriteToFile(clientcmdapi.Config{
		CurrentContext: name,
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{name: {
			Token: config.BearerToken, Impersonate: config.Impersonate.UserName, ImpersonateGroups: config.Impersonate.Groups,
		}},
	}, path)
}

// AsUser returns a configuration with only the rights that RBAC gives the user and groups.
func (c *Cluster) AsUser(name string, groups ...string) *rest.Config {
	config := rest.CopyConfig(c.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: name, Groups: groups}
	return config
}

// AsServiceAccount returns a configuration with a token of an existing ServiceAccount.
func (c *Cluster) AsServiceAccount(ctx context.Context, namespace, name string) (*rest.Config, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(7 * 24 * 3600))}}
	request, err := c.Clientset.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, name, request, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	config := rest.CopyConfig(c.Config)
	config.BearerToken = request.Status.Token
	return config, nil
}
