package node

import (
	"embed"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/tools"
)

// guest is laid over Debian's files. In its folder etc, $NAME stands for a setting.
//
//go:embed guest
var guest embed.FS

const shellPort = "2323"

// boot starts the machine, and waits for nothing.
func (n *Node) boot(t harness.T, registryURL string) *harness.Server {
	apiServer, err := url.Parse(n.Config.Host)
	harness.Check(t, err)
	settings := map[string]string{
		"HOST_IP": HostIP, "NODE_IP": nodeIP, "POD_RANGE": podRange, "SHELL_PORT": shellPort,
		"REGISTRY": Registry, "REGISTRY_URL": registryURL, "APP_IMAGE": AppImage,
		"KUBERNETES_SERVICE_HOST": HostIP, "KUBERNETES_SERVICE_PORT": apiServer.Port(),
	}
	// The kernel has NVMe built in, and so needs no initramfs. The rest saves emulated time.
	commandLine := "root=/dev/nvme0n1 rw init=/init console=ttyS0 quiet panic=-1 net.ifnames=0 " +
		"mitigations=off init_on_alloc=0 apparmor=0 audit=0 noautogroup tsc=reliable"
	for name, value := range settings {
		commandLine += " " + name + "=" + value
	}
	kernel, disk := n.writeDisk(t, settings)
	qemu := harness.Tool(t, tools.QEMU)
	firmware := filepath.Join(filepath.Dir(qemu), string(tools.NodeFiles), "usr", "share")
	// It always emulates: where this machine is itself a guest, /dev/kvm can exist and hang.
	machine := harness.Command{Path: qemu}.Start(t,
		"-accel", "tcg,tb-size=1024", "-cpu", "Nehalem", "-smp", "2", "-m", "3G",
		"-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-serial", "file:/dev/stdout",
		"-L", filepath.Join(firmware, "qemu"), "-L", filepath.Join(firmware, "seabios"),
		"-kernel", kernel, "-append", commandLine,
		"-drive", "id=disk,if=none,format=raw,cache=unsafe,file="+disk, "-device", "nvme,serial=1,drive=disk",
		"-netdev", "tap,id=net,script=no,downscript=no,ifname="+tap, "-device", "virtio-net-pci,netdev=net,romfile=",
	)
	t.Cleanup(func() {
		if t.Failed() {
			output, err := Shell("uptime; free -m; tail -n 15 /var/log/*.log | cut -c 1-300")
			t.Logf("on the node (error: %v):\n%s", err, output)
		}
	})
	return machine
}

func (n *Node) writeDisk(t harness.T, settings map[string]string) (kernel, disk string) {
	root, disk := filepath.Join(n.Dir, "root"), filepath.Join(n.Dir, "disk")
	cp := harness.Command{Path: "cp"}
	cp.Run(t, "-R", harness.Tool(t, tools.NodeFiles), root).Want(t, 0)
	harness.WriteFiles(t, root, n.guestFiles(t, settings))
	harness.Check(t, os.Chmod(filepath.Join(root, "init"), 0o755))
	for _, program := range []tools.Program{tools.Kubelet, tools.KubeProxy, tools.NetworkPolicies} {
		cp.Run(t, harness.Tool(t, program), filepath.Join(root, "usr", "bin")).Want(t, 0)
	}
	kernels, err := filepath.Glob(filepath.Join(harness.Tool(t, tools.NodeFiles), "boot", "vmlinuz-*"))
	if err != nil || len(kernels) != 1 {
		t.Fatalf("want one kernel, have %v: %v", kernels, err)
	}
	version := strings.TrimPrefix(filepath.Base(kernels[0]), "vmlinuz-")
	harness.Command{Path: harness.Tool(t, tools.Depmod)}.Run(t, "--basedir", root, version).Want(t, 0)
	harness.Command{Path: harness.Tool(t, tools.Mke2fs)}.Run(t, "-q", "-t", "ext4", "-O", "^has_journal", "-d", root, disk, "8G").Want(t, 0)
	harness.Check(t, os.RemoveAll(root))
	return kernels[0], disk
}

// guestFiles gives the node's daemons the administrator's credentials, since only turndown's rights are under test.
func (n *Node) guestFiles(t harness.T, settings map[string]string) harness.Files {
	kubeconfig, err := os.ReadFile(n.Kubeconfig)
	harness.Check(t, err)
	certificate, key, err := cert.GenerateSelfSignedCertKey(nodeIP, nil, nil)
	harness.Check(t, err)
	const account = "var/run/secrets/kubernetes.io/serviceaccount/" // the enforcer looks nowhere else
	files := harness.Files{
		"etc/kubernetes/kubeconfig":  string(kubeconfig),
		"etc/kubernetes/kubelet.crt": string(certificate), "etc/kubernetes/kubelet.key": string(key),
		account + "token": n.Config.BearerToken, account + "ca.crt": string(n.Config.CAData),
	}
	harness.Check(t, fs.WalkDir(guest, "guest", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := guest.ReadFile(path)
		name, text := strings.TrimPrefix(path, "guest/"), string(content)
		if strings.HasPrefix(name, "etc/") {
			text = os.Expand(text, func(setting string) string { return settings[setting] })
		}
		files[name] = text
		return err
	}))
	return files
}

// Shell runs a script as root on the node, and returns what it prints.
func Shell(script string) (string, error) {
	conn, err := net.DialTimeout("tcp", net.JoinHostPort(nodeIP, shellPort), 10*time.Second)
	if err != nil {
		return "", err
	}
	defer func() { _ = conn.Close() }()
	if err := conn.SetDeadline(time.Now().Add(time.Minute)); err != nil {
		return "", err
	}
	if _, err := fmt.Fprintf(conn, "exec 2>&1\n%s\nexit\n", script); err != nil {
		return "", err
	}
	output, err := io.ReadAll(conn)
	return string(output), err
}
