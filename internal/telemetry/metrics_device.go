package telemetry

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// Devices is the state of the FenceDevices at one scrape.
type Devices struct {
	Ready, NotReady int
	// PoweredOff counts the nodes that unmoor has powered off, and that have not been seen on since.
	PoweredOff int
}

var commandResults = map[bool]string{true: "accepted", false: "failed"}

func newPowerCommandVector() *prometheus.CounterVec {
	v := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "unmoor_power_commands_total",
		Help: "Commands that were sent to FenceDevices.",
	}, []string{"power", "result"})
	for _, to := range []v1alpha1.PowerState{v1alpha1.PowerStateOff, v1alpha1.PowerStateOn} {
		for _, result := range commandResults {
			v.WithLabelValues(string(to), result)
		}
	}
	return v
}

// CountPowerCommand counts one command.
func (m *Metrics) CountPowerCommand(to v1alpha1.PowerState, accepted bool) {
	m.powerCommands.WithLabelValues(string(to), commandResults[accepted]).Inc()
}

// ExportDevices has the leader call state at each scrape.
func (m *Metrics) ExportDevices(state func() Devices) {
	byReadiness := func(ready string) prometheus.GaugeOpts {
		return prometheus.GaugeOpts{
			Name:        "unmoor_fence_devices",
			Help:        "FenceDevices, by whether they are Ready.",
			ConstLabels: prometheus.Labels{"ready": ready},
		}
	}
	m.exportWhile(m.leading, countGauge(byReadiness("true"), func() int { return state().Ready }))
	m.exportWhile(m.leading, countGauge(byReadiness("false"), func() int { return state().NotReady }))
	m.exportWhile(m.leading, countGauge(prometheus.GaugeOpts{
		Name: "unmoor_nodes_powered_off", Help: "Nodes that unmoor has powered off, and that have not been seen on since.",
	}, func() int { return state().PoweredOff }))
}
