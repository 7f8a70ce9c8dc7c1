package sleeprule

import (
	"encoding/json"
	"hash/crc32"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// templateSum leaves out the node selector, by which a DaemonSet is put to sleep.
func templateSum(obj runtime.Object, template content) uint32 {
	var typed corev1.PodTemplateSpec
	switch obj := obj.(type) {
	case *appsv1.Deployment:
		typed = obj.Spec.Template
	case *appsv1.StatefulSet:
		typed = obj.Spec.Template
	case *batchv1.CronJob:
		typed = obj.Spec.JobTemplate.Spec.Template
	default:
		var sum uint32
		for _, part := range []content{
			template.get("metadata"), template.get("spec", "containers"), template.get("spec", "initContainers"), template.get("spec", "volumes"),
		} {
			if part.found != nil {
				encoded, _ := json.Marshal(part.found.Unstructured()) // it came from JSON
				sum = crc32.Update(sum, crc32.IEEETable, encoded)
			}
		}
		return sum
	}
	// The common kinds take the short way: protobuf needs no reflection, and sorts its maps.
	typed.Spec.NodeSelector = nil
	encoded, _ := typed.Marshal() // it cannot fail on plain data
	return crc32.ChecksumIEEE(encoded)
}
