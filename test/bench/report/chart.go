package main

import (
	"fmt"
	"html"
	"math"
	"strings"

	"github.com/unmoor-io/unmoor/test/bench/result"
)

// The chart's layout, in pixels.
const (
	chartWidth = 860
	plotLeft   = 240
	plotWidth  = 580
	plotTop    = 44
	rowHeight  = 34
)

// chart draws each median as a bar and each outage as a dot, on a linear scale from
// zero. It has a background of its own, to be legible on a dark page too.
func chart(all results) string {
	var rows []series
	longest := 1.0
	for _, series := range allSeries {
		s := pauses(all[series.scenario], series.method)
		if len(s) > 0 {
			rows = append(rows, series)
		}
		for _, pause := range s {
			if !math.IsInf(pause, 1) {
				longest = max(longest, pause)
			}
		}
	}
	tick := 60.0
	if longest < 2*tick {
		tick = 10
	}
	limit := math.Ceil(longest/tick) * tick
	// An outage that never ended is drawn at the edge.
	x := func(seconds float64) float64 { return plotLeft + plotWidth*min(seconds, limit)/limit }
	bottom := plotTop + rowHeight*len(rows)

	var svg strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	line(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" `+
		`font-family="sans-serif" font-size="13">`, chartWidth, bottom+32)
	line(`<rect width="100%%" height="100%%" fill="white"/>`)
	line(`<text x="%d" y="26" font-weight="bold">Pause in writes after a power cut (bar: median; dot: one outage)</text>`, plotLeft)
	for at := 0.0; at <= limit; at += tick {
		line(`<line x1="%.1f" x2="%.1f" y1="%d" y2="%d" stroke="#ddd"/>`, x(at), x(at), plotTop, bottom)
		line(`<text x="%.1f" y="%d" text-anchor="middle" fill="#555">%.0f s</text>`, x(at), bottom+18, at)
	}
	for i, series := range rows {
		s, middle, colour := pauses(all[series.scenario], series.method), plotTop+rowHeight*i+rowHeight/2, "#b8bec6"
		if series.method == result.Unmoor {
			colour = "#4c9be8"
		}
		line(`<text x="%d" y="%d" text-anchor="end">%s</text>`, plotLeft-10, middle+4, html.EscapeString(series.name))
		line(`<rect x="%d" y="%d" width="%.1f" height="22" fill="%s"/>`, plotLeft, middle-11, x(s.median())-plotLeft, colour)
		for j, pause := range s {
			// Staggered, so that close ones do not hide each other.
			line(`<circle cx="%.1f" cy="%d" r="1.8" fill="#222"/>`, x(pause), middle+(j%5-2)*4)
		}
	}
	line(`</svg>`)
	return svg.String()
}
