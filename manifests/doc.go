// Package manifests holds turndown's install, and renders it for `turndown manifests`.
package manifests
