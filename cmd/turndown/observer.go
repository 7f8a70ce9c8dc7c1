package main

import (
	"fmt"
	"net"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/reconcile/ondemand/observer"
)

type observerFlags struct {
	server  observer.Server
	address string
	// run has the flags that the observer shares with the controller.
	run runFlags
}

func newObserverCommand(cluster *kubeFlags) *cobra.Command {
	f := &observerFlags{}
	cmd := &cobra.Command{
		Use:   "observer",
		Short: "Tell the controller of the connections to this node's pods",
		Long: "Report the TCP sockets of this node's pods to the controller, so that a namespace under onDemand stays awake " +
			"while it is in use. The component on-demand runs it on every node. " +
			"Each flag is also a variable: --pod-name is TURNDOWN_POD_NAME.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.start(cmd, cluster) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.address, "address", "", "`IP` to listen on (default all)")
	flags.StringVar(&f.server.Proc, "proc", "/proc", "`folder` with the node's processes")
	flags.StringVar(&f.server.PodName, "pod-name", "", "name of its own pod")
	flags.StringVar((*string)(&f.server.PodUID), "pod-uid", "", "UID of its own pod")
	f.run.log.BindFlags(flags)
	return cmd
}

func (f *observerFlags) start(cmd *cobra.Command, cluster *kubeFlags) (err error) {
	if err := setFromEnvironment(cmd.Flags()); err != nil {
		return err
	}
	if f.server.PodName == "" || f.server.PodUID == "" {
		return usagef("--pod-name and --pod-uid are required")
	}
	if err := f.run.setUpLogging(); err != nil {
		return err
	}
	if f.server.Config, err = cluster.config(); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(f.address, fmt.Sprint(observer.Port)))
	if err != nil {
		return err
	}
	shrink(false)
	log.FromContext(cmd.Context()).Info("Starting", "version", buildVersion(), "address", listener.Addr().String())
	return f.server.Serve(cmd.Context(), listener)
}
