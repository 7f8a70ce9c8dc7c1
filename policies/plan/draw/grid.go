package draw

import (
	"fmt"
	"slices"
	"strings"
)

const (
	minutesPerCell = 30
	cellsPerDay    = minutesPerDay / minutesPerCell
)

// Style is where a grid is shown.
type Style int

// The styles of a grid. Each state has its own character, so none needs colour.
const (
	Plain Style = iota
	// Colour uses ANSI escapes.
	Colour
	// Diff marks changed days so that a diff code block colours them.
	Diff
)

var (
	glyphs = [...]string{outside: " ", awake: "·", onDemand: "▒", asleep: "█", gained: "+", lost: "-"}
	ansi   = [...]string{outside: "0", awake: "2", onDemand: "34", asleep: "34", gained: "1;32", lost: "1;31"}
)

// Grid draws a line for each day and a character for each half hour.
func Grid(week Week, style Style) string {
	var out strings.Builder
	line := func(mark, label, body string) {
		out.WriteString(strings.TrimRight(fmt.Sprintf("%-2s%-12s%s", mark, label, body), " ") + "\n")
	}
	var hours string
	for hour := 0; hour <= 24; hour += 3 {
		hours += fmt.Sprintf("%02d    ", hour)
	}
	line("", "", hours)
	for _, r := range week.rows() {
		cells := r.cells()
		mark := ""
		if style == Diff {
			mark = diffMark(cells)
		}
		line(mark, r.label, paint(cells, style)+"  "+r.note)
	}
	return out.String()
}

// Legend explains the characters of the weeks' grids.
func Legend(style Style, weeks ...Week) string {
	var parts []string
	for _, s := range legendStates(weeks) {
		parts = append(parts, paint([]state{s}, style)+" "+stateNames[s])
	}
	return strings.Join(parts, "   ")
}

func legendStates(weeks []Week) []state {
	states := []state{asleep}
	if slices.ContainsFunc(weeks, func(w Week) bool { return len(w.OnDemand) > 0 }) {
		states = append(states, onDemand)
	}
	if states = append(states, awake); slices.ContainsFunc(weeks, Week.changed) {
		states = append(states, gained, lost)
	}
	return states
}

// cells shows a half hour as asleep if at least half of it is, and shows any change, however short.
func (r row) cells() []state {
	var minutes [cellsPerDay][lost + 1]int
	for _, s := range r.stretches {
		for minute := s.from; minute < s.until; minute++ {
			minutes[minute/minutesPerCell][s.state]++
		}
	}
	cells := make([]state, cellsPerDay)
	for i, in := range minutes {
		for s := awake; s <= lost; s++ {
			if in[s] > 0 && (s > asleep || 2*in[s] >= in[awake]) {
				cells[i] = s
			}
		}
	}
	return cells
}

func diffMark(cells []state) string {
	switch more, less := slices.Contains(cells, gained), slices.Contains(cells, lost); {
	case more && less:
		return "!"
	case more:
		return "+"
	case less:
		return "-"
	}
	return ""
}

func paint(cells []state, style Style) string {
	var out strings.Builder
	for i, s := range cells {
		if style == Colour && (i == 0 || s != cells[i-1]) {
			out.WriteString("\x1b[0;" + ansi[s] + "m")
		}
		out.WriteString(glyphs[s])
	}
	if style == Colour {
		out.WriteString("\x1b[0m")
	}
	return out.String()
}
