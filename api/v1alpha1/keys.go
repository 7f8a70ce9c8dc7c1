package v1alpha1

const (
	// FieldManager makes every write that puts something to sleep or wakes it.
	FieldManager = "turndown"
	// SyncFieldManager applies what is in Git.
	SyncFieldManager = "turndown-sync"

	// WakerNamespace holds the waker, and the Leases that say when each namespace was last used.
	WakerNamespace = "turndown-waker"
	// ObserverNamespace holds the observer's DaemonSet, which has the same name.
	ObserverNamespace = "turndown-observer"

	// SavedAnnotation holds a sleeping workload's original values.
	SavedAnnotation = "turndown.kubecost.com/saved"
	// PinnedAnnotation, on a Node, names the annotation with which we keep an autoscaler from removing it.
	PinnedAnnotation = "turndown.kubecost.com/pinned"
	// ExcludeKey, as a label or annotation with the value "true", keeps a
	// workload or a whole Namespace awake.
	ExcludeKey = "turndown.kubecost.com/exclude"
	// SourceAnnotation names the file, from the repository's root, that an
	// object was applied from.
	SourceAnnotation = "turndown.kubecost.com/source"
	// RevisionAnnotation names the commit that last changed an applied object.
	RevisionAnnotation = "turndown.kubecost.com/revision"
	// RecordLabel marks the ConfigMaps in which the controller keeps its own
	// state. Its value says which, such as inventory, rules or pool.
	RecordLabel = "turndown.kubecost.com/record"
)
