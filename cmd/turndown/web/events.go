package web

import (
	"reflect"
	"slices"
	"strings"
	"sync"
)

const keptEvents = 16

// asData keeps a line break in a screen from starting a field of the stream's own.
var asData = strings.NewReplacer("\r", "\ndata: ", "\n", "\ndata: ")

// events keeps the last few that were rendered. After a change, many streams have the same screen to send.
type events struct {
	mu     sync.Mutex
	recent []event
}

type event struct {
	screen screen
	text   func() (string, error)
}

// of shares an event only between equal screens, so nobody gets what was made with another's rights.
func (e *events) of(shown screen, r *renderer) (string, error) {
	e.mu.Lock()
	index := slices.IndexFunc(e.recent, func(known event) bool { return reflect.DeepEqual(known.screen, shown) })
	if index < 0 {
		made := event{shown, sync.OnceValues(func() (string, error) {
			body, err := r.render("screen", document{screen: shown})
			return "retry: 500\ndata: " + asData.Replace(string(body)), err
		})}
		index, e.recent = 0, append([]event{made}, e.recent[:min(len(e.recent), keptEvents-1)]...)
	}
	text := e.recent[index].text
	e.mu.Unlock()
	return text()
}
