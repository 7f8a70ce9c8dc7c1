package tools

// A Program is the name of a program that Find can provide.
type Program string

// The programs that need only Go.
const (
	Etcd              Program = "etcd"
	APIServer         Program = "kube-apiserver"
	ControllerManager Program = "kube-controller-manager"
	Scheduler         Program = "kube-scheduler"
	Kubectl           Program = "kubectl"
	Kwok              Program = "kwok"
	Karpenter         Program = "karpenter"
	ControllerGen     Program = "controller-gen"
	Helm              Program = "helm"
	Kustomize         Program = "kustomize"
	Actionlint        Program = "actionlint"
	GolangciLint      Program = "golangci-lint"
)

// The programs that need micromamba, a Debian package or a long build. Tests that use
// them carry the build tag "services".
const (
	KustomizeController Program = "kustomize-controller"
	// AutoscalerRules is a small program around cluster-autoscaler's own packages.
	AutoscalerRules Program = "autoscaler-rules"

	// ArgoCD is every part of Argo CD: ARGOCD_BINARY_NAME says which.
	ArgoCD Program = "argocd"
	Redis  Program = "redis-server"

	Traefik   Program = "traefik"
	KubeProxy Program = "kube-proxy"
	// Nft and IP are Debian's nftables and iproute2.
	Nft Program = "nft"
	IP  Program = "ip"

	Chromium    Program = "chromium"
	OAuth2Proxy Program = "oauth2-proxy"
	// Axe is no program, but the script of axe-core, for a browser to run.
	Axe Program = "axe.min.js"

	Gitea        Program = "gitea"
	Prometheus   Program = "prometheus"
	Promtool     Program = "promtool"
	Alertmanager Program = "alertmanager"

	// HolidaysPython is a Python that has the package holidays.
	HolidaysPython Program = "python3"
	Moto           Program = "moto_server"
)

// What the real node takes. All need Debian on amd64, or micromamba.
const (
	QEMU   Program = "qemu-system-x86_64"
	Mke2fs Program = "mke2fs"
	// NodeFiles is no program, but a root file system with a kernel, containerd and busybox. Depmod comes with it.
	NodeFiles Program = "files"
	Depmod    Program = "depmod"

	Kubelet         Program = "kubelet"
	CoreDNS         Program = "coredns"
	NetworkPolicies Program = "kube-network-policies"
	Registry        Program = "registry"

	// LastRelease is turndown as it was last released, in the folder bin of its own source.
	LastRelease Program = "turndown-release"
)

var (
	emulator = unpacked{
		[]string{"qemu-system-x86", "e2fsprogs"},
		map[Program]string{QEMU: "usr/bin/qemu-system-x86_64", Mke2fs: "sbin/mke2fs"},
	}
	guest = unpacked{
		[]string{"containerd", "crun", "containernetworking-plugins", "linux-image-cloud-amd64", "kmod", "busybox-static", "iptables", "mount"},
		map[Program]string{Depmod: "bin/kmod"},
	}
)

const (
	lastRelease = "a6c700724caa773f57e144d4d4fbab960c6ee93b"

	condaKubernetes = "1.34.3"

	// Without these, a server built from its module calls itself v0.0.0.
	kubernetesVersion = "-X k8s.io/component-base/version.gitVersion=v1.37.2" +
		" -X k8s.io/component-base/version.gitMajor=1 -X k8s.io/component-base/version.gitMinor=37"
)

func kubernetes(condaPackage, command string) []source {
	return []source{
		conda{condaPackage, condaKubernetes},
		goTool{module: "kubernetes", pkg: "k8s.io/kubernetes/cmd/" + command, ldflags: kubernetesVersion},
	}
}

// catalog lists each program's sources, quickest first.
var catalog = map[Program][]source{
	Etcd:              {conda{"etcd", "3.4.16"}, goTool{module: "kubernetes", pkg: "go.etcd.io/etcd/server/v3"}},
	APIServer:         kubernetes("kubernetes-server", "kube-apiserver"),
	ControllerManager: kubernetes("kubernetes-server", "kube-controller-manager"),
	Scheduler:         kubernetes("kubernetes-server", "kube-scheduler"),
	Kubectl:           kubernetes("kubernetes-client", "kubectl"),
	Kwok:              {goTool{module: "helpers", pkg: "sigs.k8s.io/kwok/cmd/kwok"}},
	Karpenter:         {goTool{module: "karpenter", pkg: "sigs.k8s.io/karpenter/kwok"}},
	AutoscalerRules:   {goTool{module: "autoscaler", pkg: "."}},
	ControllerGen:     {goTool{module: "helpers", pkg: "sigs.k8s.io/controller-tools/cmd/controller-gen"}},
	Helm:              {conda{"kubernetes-helm", "4.2.0"}, goInstall{"helm.sh/helm/v4/cmd/helm", "v4.2.4"}},
	Kustomize:         {conda{"kustomize", "5.8.1"}, goInstall{"sigs.k8s.io/kustomize/kustomize/v5", "v5.8.1"}},
	Actionlint:        {conda{"actionlint", "1.7.12"}, goInstall{"github.com/rhysd/actionlint/cmd/actionlint", "v1.7.12"}},
	GolangciLint: {
		conda{"golangci-lint", "2.12.2"},
		goInstall{"github.com/golangci/golangci-lint/v2/cmd/golangci-lint", "v2.12.2"},
	},
	ArgoCD: {conda{"argocd-cli", "3.4.3"}},
	Redis:  {conda{"redis-server", "8.8.0"}},

	Traefik:   {conda{"traefik", "3.7.1"}},
	KubeProxy: {conda{"kubernetes-node", condaKubernetes}},

	OAuth2Proxy: {conda{"oauth2-proxy", "7.15.1"}},
	Axe:         {npm{"axe-core", "4.14.1"}},

	Gitea:      {conda{"gitea", "1.25.5"}},
	Prometheus: {conda{"prometheus", "2.34.0"}},
	Moto:       {conda{"moto", "5.1.22"}},

	KustomizeController: {goTool{module: "flux", pkg: "github.com/fluxcd/kustomize-controller"}},

	HolidaysPython: {conda{"holidays", "0.93"}},

	QEMU:      {emulator},
	Mke2fs:    {emulator},
	NodeFiles: {guest},
	Depmod:    {guest},

	Kubelet:         {conda{"kubernetes-node", condaKubernetes}},
	CoreDNS:         {conda{"coredns", "1.8.4"}},
	NetworkPolicies: {goTool{module: "netpol", pkg: "sigs.k8s.io/kube-network-policies/cmd"}},
	Registry:        {goTool{module: "image", pkg: "github.com/google/go-containerregistry/cmd/registry"}},

	LastRelease: {commit(lastRelease)},
}

// debian lists the programs that conda-forge lacks. Installing them takes root, so Find only looks on the PATH.
var debian = map[Program]struct{ pkg, command string }{
	Nft:          {"nftables", "nft"},
	IP:           {"iproute2", "ip"},
	Chromium:     {"chromium", "chromium"},
	Promtool:     {"prometheus", "promtool"},
	Alertmanager: {"prometheus-alertmanager", "prometheus-alertmanager"},
}
