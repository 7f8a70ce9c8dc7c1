package main

import (
	"context"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// A feature is one part of `turndown run`: its flags and its wiring.
type feature interface {
	bind(flags *pflag.FlagSet)
	setUp(ctx context.Context, app *app) error
}

var features []feature

// app is what the features of a running controller share.
type app struct {
	manager         manager.Manager
	config          *rest.Config
	client          client.Client // uncached
	systemNamespace string
	clusterName     string
	once            bool
	stages          [stageCount][]func(context.Context) error
}

// A stage is a step of --once. The steps run in this order.
type stage int

const (
	stageApply stage = iota
	stageConverge
	stageHooks
	stageReport
	stageCount
)

// await makes --once call wait at the given stage. It blocks until that work is done.
func (a *app) await(s stage, wait func(context.Context) error) {
	a.stages[s] = append(a.stages[s], wait)
}
