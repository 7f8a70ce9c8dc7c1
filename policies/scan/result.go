// Package scan turns what was read of a cluster into a proposal, its saving and its hazards, and reviews the schedules that it has.
package scan

import (
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/hazard"
	"github.com/turndown-gitops/turndown/policies/proposal"
	"github.com/turndown-gitops/turndown/policies/usage"
	"github.com/turndown-gitops/turndown/policies/window"
)

// Result is what `turndown scan -o json` prints. Money is for a month of 730 hours, unless its name says otherwise.
type Result struct {
	Version  int       `json:"version"`
	Time     time.Time `json:"time"`
	Cluster  string    `json:"cluster"`
	TimeZone string    `json:"timeZone"`
	Currency string    `json:"currency"`
	Monthly  Monthly   `json:"monthly"`
	// Prices says where they came from, and what has none.
	Prices []string `json:"prices"`
	// ByRequests is true if the nodes could not be read, so that the money is the price of what the workloads request.
	ByRequests bool `json:"byRequests,omitempty"`
	// AsleepNow counts the workloads that were asleep. The money then has an estimate of what they cost awake.
	AsleepNow int `json:"asleepNow,omitempty"`
	// SpareNodes counts those that the autoscalers could remove with nothing asleep. They are in the cost, and in no saving.
	SpareNodes int `json:"spareNodes,omitempty"`
	// History says what the hours rest on.
	History string `json:"history"`

	Schedules  []Schedule  `json:"schedules"`
	Namespaces []Namespace `json:"namespaces"`
	Teams      []Team      `json:"teams"`
	Nodes      []Node      `json:"nodes"`
	Fixes      []Fix       `json:"fixes"`
	// Hazards are those of the whole cluster. The others are with their namespace.
	Hazards []hazard.Hazard `json:"hazards"`
	// Week has the hours from Monday 00:00 on, in TimeZone.
	Week   []Hour  `json:"week"`
	Review *Review `json:"review,omitempty"`
	// Unseen says what could not be read, and what is missing for that.
	Unseen []string `json:"unseen"`
	// Files are those that --write has written.
	Files []string `json:"files,omitempty"`

	// Proposal is what --write writes.
	Proposal Proposal       `json:"-"`
	Zone     *time.Location `json:"-"`
}

// Monthly is the three figures.
type Monthly struct {
	Cost          float64 `json:"cost"`
	Saving        float64 `json:"saving"`
	SavingIfCured float64 `json:"savingIfCured"`
}

// Proposal is the objects of a config repo.
type Proposal struct {
	Schedules []*v1alpha1.TurndownSchedule
	// Policy is nil unless this is a first proposal.
	Policy *v1alpha1.TurndownPolicy
}

// Hours are a proposed schedule's.
type Hours struct {
	Windows   []v1alpha1.Window    `json:"windows"`
	KeepAwake []v1alpha1.KeepAwake `json:"keepAwake,omitempty"`
	OnDemand  *v1alpha1.OnDemand   `json:"onDemand,omitempty"`
}

// Schedule is a proposed one.
type Schedule struct {
	Name string `json:"name"`
	Hours
	Namespaces    []string `json:"namespaces"`
	MonthlySaving float64  `json:"monthlySaving"`
}

// Share is a namespace's or a team's part of the three figures. Cost goes by requests.
type Share struct {
	MonthlyCost          float64 `json:"monthlyCost"`
	MonthlySaving        float64 `json:"monthlySaving"`
	MonthlySavingIfCured float64 `json:"monthlySavingIfCured"`
}

// Namespace is one that has workloads or pods.
type Namespace struct {
	Name     string         `json:"name"`
	Team     string         `json:"team,omitempty"`
	Class    proposal.Class `json:"class"`
	Proposed bool           `json:"proposed"`
	// Schedule is the proposed one, and CoveredBy are those of the cluster or the repo. Why says why it is not proposed.
	Schedule  string   `json:"schedule,omitempty"`
	CoveredBy []string `json:"coveredBy,omitempty"`
	Why       string   `json:"why,omitempty"`
	Share
	Hours
	// Use is set for a namespace whose hours were looked for.
	Use     *Use            `json:"use,omitempty"`
	Needs   []Need          `json:"needs"`
	Hazards []hazard.Hazard `json:"hazards"`
}

// Use is what the history says of a namespace.
type Use struct {
	Shape   usage.Shape `json:"shape"`
	Message string      `json:"message"`
	Days    int         `json:"days"`
	// InTheWay is when the namespace was used while the proposal would have had it asleep. On demand, use wakes it instead.
	InTheWay window.Spans `json:"inTheWay"`
}

// Need is a Service of another namespace that a namespace calls.
type Need struct {
	Namespace string `json:"namespace"`
	Service   string `json:"service"`
	// Callers are Kind/namespace/name.
	Callers []string `json:"callers"`
}

// Team adds up the namespaces that have one value of the team label.
type Team struct {
	Name string `json:"name"`
	Share
}

// Node is one at the deepest point of the week's sleep.
type Node struct {
	Name    string  `json:"name"`
	Pool    string  `json:"pool"`
	Machine string  `json:"machine"`
	Hourly  float64 `json:"hourly"`
	StaysUp bool    `json:"staysUp"`
	KeptBy  []Keep  `json:"keptBy"`
}

// NothingSleeps is the reason of a node whose pool has no pod that sleeps.
const NothingSleeps = "NothingSleeps"

// Fix is one cause, with what it keeps up beyond what the running pods need.
type Fix struct {
	Keep
	MonthlyMissed float64 `json:"monthlyMissed"`
}

// Keep is what keeps a node up.
type Keep struct {
	Object  string `json:"object"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
	Cure    string `json:"cure"`
}

// Hour is one of the week.
type Hour struct {
	// Used is the share of the scheduled namespaces' history in which they were used at this hour. It is absent without any.
	Used *float64 `json:"used,omitempty"`
	// Asleep is the share of those namespaces whose schedules ask for sleep.
	Asleep float64 `json:"asleep"`
}
