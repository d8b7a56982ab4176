package telemetry

import "github.com/prometheus/client_golang/prometheus"

// Watchdogs counts the nodes for which watchdogs are turned on, at one scrape.
type Watchdogs struct{ Armed, NotArmed, NotNeeded int }

// ExportWatchdogs has the leader call state at each scrape.
func (m *Metrics) ExportWatchdogs(state func() Watchdogs) {
	export := func(name string, count func() int) {
		m.exportWhile(m.leading, countGauge(prometheus.GaugeOpts{
			Name:        "unmoor_watchdogs",
			Help:        "Nodes' watchdogs: armed, not_needed, or not_armed although they are needed.",
			ConstLabels: prometheus.Labels{"state": name},
		}, count))
	}
	export("armed", func() int { return state().Armed })
	export("not_armed", func() int { return state().NotArmed })
	export("not_needed", func() int { return state().NotNeeded })
}
