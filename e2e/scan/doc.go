// Package scan tests turndown scan.
package scan
