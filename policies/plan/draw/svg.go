package draw

import (
	"encoding/xml"
	"fmt"
	"io"
	"strings"

	"github.com/turndown-gitops/turndown/policies/text"
)

// The drawing's measures, in pixels.
const (
	svgWidth   = 860
	margin     = 20
	chartLeft  = 104
	hourWidth  = 24
	chartRight = chartLeft + 24*hourWidth
	rowHeight  = 20
	barHeight  = 16
)

// The drawing has its own background, since a page's theme need not be the
// system's. The light colours are attributes, and so survive a filter that drops styles.
const darkStyle = `<style>@media (prefers-color-scheme:dark){.card{fill:#0d1117;stroke:#3d444d}.strong{fill:#f0f6fc}` +
	`.muted{fill:#9198a1}.rule{stroke:#0d1117}.awake{fill:#262c36}.demand{fill:#3a4c80}` +
	`.asleep{fill:#6e8fe8}.gained{fill:#3fb950}.lost{fill:#4a2c12;stroke:#f0883e}}</style>`

var barPaint = [...]string{
	awake:    `class="awake" fill="#e8ecf1"`,
	onDemand: `class="demand" fill="#a3b5e0"`,
	asleep:   `class="asleep" fill="#35508f"`,
	gained:   `class="gained" fill="#2da44e"`,
	lost:     `class="lost" fill="#ffe2c2" stroke="#d1570d"`,
}

const (
	strongText = `class="strong" fill="#1f2328" font-size="14" font-weight="600"`
	mutedText  = `class="muted" fill="#59636e"`
)

// canvas is drawn from the top down.
type canvas struct {
	strings.Builder
	y int
}

// SVG draws the weeks one below the other.
func SVG(w io.Writer, weeks []Week) error {
	c := &canvas{y: margin}
	for _, week := range weeks {
		c.week(week)
	}
	if len(weeks) == 0 {
		c.text(margin, c.y+14, strongText, "No schedules")
	} else {
		c.legend(weeks)
	}
	return c.write(w, "When each schedule is asleep")
}

// write puts the drawing on its card.
func (c *canvas) write(w io.Writer, title string) error {
	height := c.y + barHeight + margin
	_, err := fmt.Fprintf(w, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img" `+
		`font-family="system-ui,'Segoe UI',Helvetica,Arial,sans-serif" font-size="12">
<title>%[7]s</title>
%[3]s
<rect class="card" x="0.5" y="0.5" width="%[4]d" height="%[5]d" rx="6" fill="#ffffff" stroke="#d1d9e0"/>
%[6]s</svg>
`, svgWidth, height, darkStyle, svgWidth-1, height-1, c.String(), title)
	return err
}

func (c *canvas) week(week Week) {
	c.text(margin, c.y+14, strongText, text.Cut(week.Title, 56))
	total := text.Hours(week.Asleep.Clip(week.Range.From, week.Range.Until).Total()) + " asleep"
	if len(week.OnDemand) > 0 {
		total += ", " + text.Hours(week.OnDemand.Clip(week.Range.From, week.Range.Until).Total()) + " on demand"
	}
	c.text(svgWidth-margin, c.y+14, mutedText+` text-anchor="end"`, fmt.Sprintf("%s · %s", total, week.Zone))
	c.y += 42
	for hour := 0; hour <= 24; hour += 3 {
		c.text(chartLeft+hour*hourWidth, c.y-6, mutedText+` text-anchor="middle"`, fmt.Sprintf("%02d", hour))
	}
	top := c.y
	for _, r := range week.rows() {
		c.text(margin, c.y+12, mutedText, r.label)
		for _, s := range r.stretches {
			const pixelsPerMinute = hourWidth / 60.0
			c.bar(chartLeft+float64(s.from)*pixelsPerMinute, max(1, float64(s.until-s.from)*pixelsPerMinute), s.state)
		}
		if r.note != "" {
			c.text(chartRight+10, c.y+12, mutedText, text.Cut(r.note, 25))
		}
		c.y += rowHeight
	}
	for hour := 3; hour < 24; hour += 3 {
		fmt.Fprintf(c, `<path class="rule" d="M%d %dV%d" stroke="#ffffff" opacity="0.45"/>`+"\n", chartLeft+hour*hourWidth, top, c.y)
	}
	c.y += margin
}

func (c *canvas) legend(weeks []Week) {
	for i, s := range legendStates(weeks) {
		x := chartLeft + i*130
		c.bar(float64(x), barHeight, s)
		c.text(x+barHeight+6, c.y+12, mutedText, stateNames[s])
	}
}

func (c *canvas) bar(x, width float64, s state) {
	fmt.Fprintf(c, `<rect x="%.1f" y="%d" width="%.1f" height="%d" %s/>`+"\n", x, c.y, width, barHeight, barPaint[s])
}

func (c *canvas) text(x, y int, attributes, content string) {
	fmt.Fprintf(c, `<text x="%d" y="%d" %s>`, x, y, attributes)
	_ = xml.EscapeText(c, []byte(text.Plain(content))) // a Builder never fails
	c.WriteString("</text>\n")
}
