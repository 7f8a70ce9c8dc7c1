package operators

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// XtraDBRestore follows pkg/controller/pxcrestore of percona/percona-xtradb-cluster-operator, for a cluster with HAProxy.
type XtraDBRestore struct {
	// SlowJob keeps the Job that refills the data directory from ending.
	SlowJob bool
}

type restoreStatus struct {
	State       string `json:"state"`
	ClusterSize int32  `json:"clusterSize,omitempty"`
	HAProxySize int32  `json:"haproxySize,omitempty"`
}

func (XtraDBRestore) kind() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: "pxc.percona.com", Version: "v1", Kind: "PerconaXtraDBClusterRestore"}
}

func (r XtraDBRestore) reconcile(ctx context.Context, c client.Client, obj *unstructured.Unstructured) error {
	cluster := &unstructured.Unstructured{}
	cluster.SetGroupVersionKind(r.kind().GroupVersion().WithKind("PerconaXtraDBCluster"))
	if err := c.Get(ctx, client.ObjectKey{Namespace: obj.GetNamespace(), Name: text(obj, "spec", "pxcCluster")}, cluster); err != nil {
		return err
	}
	spec := cluster.Object["spec"].(map[string]any)
	paused := spec["pause"] == true
	status := restoreStatus{text(obj, "status", "state"), number(obj, "status", "clusterSize"), number(obj, "status", "haproxySize")}
	switch status.State {
	case "":
		// The sizes are read after the defaults, which make them zero for a paused cluster.
		if status.State = "Stopping Cluster"; !paused {
			status.ClusterSize, status.HAProxySize = number(cluster, "spec", "pxc", "size"), number(cluster, "spec", "haproxy", "size")
		}
	case "Stopping Cluster":
		if spec["pause"] = true; !paused {
			return c.Update(ctx, cluster)
		}
		status.State = "Restoring"
	case "Restoring":
		if !r.SlowJob {
			status.State = "Starting Cluster"
		}
	case "Starting Cluster":
		if paused {
			// The operator's types leave out what is false or zero.
			delete(spec, "pause")
			for part, size := range map[string]int32{"pxc": status.ClusterSize, "haproxy": status.HAProxySize} {
				if spec[part].(map[string]any)["size"] = int64(size); size == 0 {
					unstructured.RemoveNestedField(spec, part, "size")
				}
			}
			return c.Update(ctx, cluster)
		}
		if number(cluster, "spec", "pxc", "size") > 0 {
			status.State = "Succeeded"
		}
	}
	return setStatus(ctx, c, obj, status)
}
