// Package install tests what a platform team installs and operates: the
// manifests, the chart, the examples, doctor and monitoring.
package install
