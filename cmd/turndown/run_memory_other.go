//go:build !linux

package main

func releaseStartUpPages() {}
