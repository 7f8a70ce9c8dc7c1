package view

import (
	"cmp"
	"slices"
	"strings"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/delivery"
	"github.com/turndown-gitops/turndown/policies/evaluate"
)

// Hold is an override that is in force.
type Hold struct {
	ID, Who, Text, Reason, Note string
	// Holder is set if it is another's, and the reader may end it. Effect says what follows.
	Holder, Effect string
}

// endable is false for a hold that reaches other namespaces too, that Git would bring back, or that has no holder to end it by.
func endable(o *v1alpha1.TurndownOverride) bool {
	return o.Spec.Schedule == "" && decide.Holder(o) != "" && !delivery.OwnedByGit(o)
}

// hold is an override, with the holder that it can be ended by, if it can.
type hold struct {
	*decide.Override
	endBy string
}

func (r Reader) owns(o hold) bool { return o.endBy != "" && o.endBy == decide.HolderName(r.Name) }

// Who names a holder to the reader.
func (r Reader) Who(holder string) string {
	if holder == decide.HolderName(r.Name) {
		return "you"
	}
	return cmp.Or(plain(holder), "someone")
}

// held is like "Kept awake by you until 22:00".
func (r Reader) held(o *decide.Override) string {
	what := "kept awake"
	if o.Asleep {
		what = "put to sleep"
	}
	switch {
	case o.IsBrake():
		what = "everything is " + what
	case !o.Reaches(nil):
		what = "partly " + what
	}
	return capital(what) + " by " + r.Who(decide.Holder(o.Source)) + " until " + r.Clock(o.Until)
}

// overruled reports whether a hold gives way to one for the whole namespace that asks for the opposite.
func (n *namespace) overruled(o hold) bool {
	deciding := n.Verdict.Override
	return deciding != nil && deciding.Asleep != o.Asleep && deciding.Reaches(nil) && len(n.Groups) > 0 &&
		(o.Reaches(nil) || !slices.ContainsFunc(n.Groups, func(g *evaluate.Standing) bool { return g.Plan.Verdict.Override == o.Override }))
}

// ownHolds names those of the reader's that count, for the script that takes a notice away.
func (n *namespace) ownHolds(r Reader) string {
	var names []string
	for _, o := range n.holds {
		if r.owns(o) && !n.overruled(o) {
			names = append(names, o.Source.Name)
		}
	}
	return strings.Join(names, " ")
}

func (n *namespace) describe(r Reader, o hold) Hold {
	holder := decide.Holder(o.Source)
	shown := Hold{
		ID: idOf(o.Source.Namespace, o.Source.Name), Who: r.Who(holder), Text: r.held(o.Override), Reason: plain(o.Source.Spec.Reason),
	}
	var notes []string
	if n.overruled(o) {
		notes = append(notes, "Overruled for now.")
	}
	switch {
	case o.IsBrake():
	case o.Scope().Schedule != "":
		notes = append(notes, "For all of the schedule "+o.Scope().Schedule+".")
	case !o.Reaches(nil):
		notes = append(notes, "Only for "+plain(inspect.DescribeWorkloads(o.Source.Spec.Workloads))+".")
	}
	if delivery.OwnedByGit(o.Source) {
		notes = append(notes, "It is set in the configuration, and can be ended only there.")
	}
	shown.Note = strings.Join(notes, " ")
	if o.endBy != "" && !r.owns(o) && r.MayEnd(n.Namespace) {
		shown.Holder, shown.Effect = holder, n.without(r, holder)
	}
	return shown
}

// without says what becomes of a namespace once a holder's holds have ended.
func (n *namespace) without(r Reader, holder string) string {
	if len(n.Groups) == 0 {
		return "Nothing here can sleep."
	}
	v := n.unheld()
	next := slices.IndexFunc(n.holds, func(o hold) bool { return o.endBy != "" && o.endBy != holder && o.Reaches(nil) })
	if next >= 0 && v.Reason != decide.ReasonBrake && v.Reason != decide.ReasonRequireAwake {
		v.Asleep, v.Override = n.holds[next].Asleep, n.holds[next].Override
	}
	state, sleeps := "awake", n.WantedAwake == 0
	if v.Asleep {
		state = "asleep"
	}
	switch {
	case v.Asleep && slices.ContainsFunc(n.Groups, func(g *evaluate.Standing) bool { return g.Plan.Verdict.NeededBy != nil }):
		return "It then sleeps, but for what another environment needs."
	case v.Override != nil:
		return "It is then " + state + " until " + r.Clock(v.Override.Until) + ", as " + r.Who(decide.Holder(v.Override.Source)) + " asked."
	case v.Asleep == sleeps:
		return "It stays " + state + ", and follows its schedule again."
	case v.Asleep:
		return "It then goes to sleep at once, for everyone."
	}
	return "It then wakes at once."
}

// Own returns the reader's hold of that name, or nil.
func (c *Cluster) Own(r Reader, namespace, name string) *v1alpha1.TurndownOverride {
	if o := c.find(namespace, func(o hold) bool { return r.owns(o) && o.Source.Name == name }); o != nil {
		return o.Source
	}
	return nil
}

// ReasonOf returns why the reader keeps a namespace awake, if they do and have said.
func (c *Cluster) ReasonOf(r Reader, namespace string) string {
	if o := c.ownWake(r, namespace); o != nil {
		return o.Source.Spec.Reason
	}
	return ""
}

func (c *Cluster) ownWake(r Reader, namespace string) *decide.Override {
	return c.find(namespace, func(o hold) bool { return r.owns(o) && !o.Asleep && o.Reaches(nil) })
}

// Has reports whether an override is in force.
func (c *Cluster) Has(namespace, name string) bool {
	return c.find(namespace, func(o hold) bool { return o.Source.Name == name }) != nil
}

func (c *Cluster) find(namespace string, wanted func(hold) bool) *decide.Override {
	if n := c.byName[namespace]; n != nil {
		if index := slices.IndexFunc(n.holds, wanted); index >= 0 {
			return n.holds[index].Override
		}
	}
	return nil
}
