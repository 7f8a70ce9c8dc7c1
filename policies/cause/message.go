package cause

import (
	"encoding/json"
	"slices"

	"github.com/turndown-gitops/turndown/policies/decide"
)

// Reader says what someone may learn.
type Reader interface {
	SeesAll() bool
	Sees(namespace string) bool
}

// Team is a reader who may see one namespace.
type Team string

// SeesAll implements Reader.
func (Team) SeesAll() bool { return false }

// Sees implements Reader.
func (t Team) Sees(namespace string) bool { return namespace == string(t) }

// Message is a text, with what it takes to read it. Nothing ever searches the text itself for a name.
type Message struct {
	Text string
	// Namespaces are those that it may name.
	Namespaces []string
	// Private is true if it may name anything, so that it is only for those who see the whole cluster.
	Private bool
	// Otherwise is what every other reader is told.
	Otherwise string
}

// About returns a message that names nothing outside a namespace.
func About(namespace, text string) Message {
	return Message{Text: text, Namespaces: []string{namespace}}
}

// For returns the text, or as much of it as the reader may know.
func (m Message) For(reader Reader) string {
	hidden := func(namespace string) bool { return !reader.Sees(namespace) }
	if !reader.SeesAll() && (m.Private || slices.ContainsFunc(m.Namespaces, hidden)) {
		return m.Otherwise
	}
	return m.Text
}

// MarshalJSON writes the text alone.
func (m Message) MarshalJSON() ([]byte, error) { return json.Marshal(m.Text) }

// UnmarshalJSON implements json.Unmarshaler.
func (m *Message) UnmarshalJSON(encoded []byte) error { return json.Unmarshal(encoded, &m.Text) }

// IsZero reports whether there is nothing to say.
func (m Message) IsZero() bool { return m.Text == "" }

// OfVerdict returns the message of a verdict on something in a namespace, for those who may see that.
// Only a need reaches in from another: all else that decides is in the namespace's summary.
func OfVerdict(verdict decide.Verdict) Message {
	message := Message{Text: verdict.Message}
	for by := verdict.NeededBy; verdict.Reason == decide.ReasonNeeded && by != nil && !by.Elsewhere(); by = by.Verdict.NeededBy {
		message.Namespaces, message.Otherwise = append(message.Namespaces, by.Namespace), "something in another namespace needs it"
	}
	return message
}

// OfUse says what has last used a namespace. A node or an address is named only to those who see the whole cluster.
func OfUse(namespace string, use decide.Use) Message {
	lead, from := "recent use of namespace "+namespace+", by ", NamespaceOf(use.Caller)
	message := Message{Text: lead + use.ByWhom(), Private: use.Caller != "" && from == "", Otherwise: lead + use.ByFor(namespace)}
	if from != "" {
		message.Namespaces = []string{from}
	}
	return message
}
