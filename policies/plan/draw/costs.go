package draw

import (
	"fmt"
	"io"
	"time"

	"github.com/turndown-gitops/turndown/policies/savings"
	"github.com/turndown-gitops/turndown/policies/text"
)

const costsTop, costsHeight = 48, 160

// Costs draws what the nodes cost in each hour, with what was saved and missed. It writes nothing if there is nothing to draw.
func Costs(w io.Writer, chart savings.Chart) error {
	shapes := chart.Shapes()
	if shapes.Top == 0 {
		return nil
	}
	const width, bottom = svgWidth - chartLeft - margin, costsTop + costsHeight
	c := &canvas{y: bottom + 32}
	c.text(margin, margin+14, strongText, "What the nodes cost, in "+chart.Currency+" an hour (UTC)")
	c.text(margin, costsTop+10, mutedText, text.Grouped(shapes.Top))
	c.text(margin, bottom, mutedText, "0")
	for _, tick := range chart.Ticks(time.UTC) {
		c.text(chartLeft+int(tick.At*width), bottom+16, mutedText, tick.Label)
	}
	for i, area := range []struct{ name, paint, path string }{
		{"Needed", barPaint[asleep], shapes.Needed}, {"Missed", `fill="#e2a23b"`, shapes.Missed},
		{"Saved", barPaint[gained] + ` fill-opacity="0.45"`, shapes.Saved}, {"Not seen", barPaint[awake], shapes.Unknown},
	} {
		fmt.Fprintf(c, `<path %s shape-rendering="crispEdges" transform="translate(%d %d) scale(%.4f %.2f)" d="%s"/>`+"\n",
			area.paint, chartLeft, costsTop, width/float64(len(chart.Hours)), costsHeight/100.0, area.path)
		x := chartLeft + 110*i
		fmt.Fprintf(c, `<rect %s x="%d" y="%d" width="12" height="12"/>`+"\n", area.paint, x, c.y)
		c.text(x+18, c.y+11, mutedText, area.name)
	}
	return c.write(w, "What the nodes cost in each hour, and what was saved and missed")
}
