package telemetry

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// ReconcileResult is how one turn of a loop ended.
type ReconcileResult string

// The results. The key is tried again after any but ReconcileSucceeded.
const (
	ReconcileSucceeded ReconcileResult = "success"
	// ReconcileRetried is a failure that is part of normal work, such as a lost race.
	ReconcileRetried ReconcileResult = "retry"
	ReconcileFailed  ReconcileResult = "error"
)

type loopVectors struct {
	reconciles *prometheus.CounterVec
	duration   *prometheus.HistogramVec
}

func newLoopVectors() loopVectors {
	return loopVectors{
		reconciles: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "unmoor_reconciles_total",
			Help: "Keys that a loop has worked on. A retry follows a lost race and is routine; an error is logged as a warning.",
		}, []string{"loop", "result"}),
		duration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "unmoor_reconcile_duration_seconds", Help: "Time that a loop took over one key.",
			Buckets: []float64{0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 60},
		}, []string{"loop"}),
	}
}

// LoopMetrics are those of one work loop. client-go's own queue metrics would not do: they
// take the key that a standby holds ready for work that has been running ever since.
type LoopMetrics struct {
	reconciles *prometheus.CounterVec
	duration   prometheus.Observer
	busy       prometheus.Gauge
	run        atomic.Pointer[context.Context]
}

// Loop returns the metrics of the loop with this name, which must be the only one. depth
// says how many keys are waiting for a worker.
func (m *Metrics) Loop(name string, depth func() int) *LoopMetrics {
	labels := prometheus.Labels{"loop": name}
	l := &LoopMetrics{
		reconciles: m.loops.reconciles.MustCurryWith(labels), duration: m.loops.duration.With(labels),
		busy: prometheus.NewGauge(prometheus.GaugeOpts{
			Name:        "unmoor_work_queue_busy_workers",
			Help:        "Keys that a loop is working on.",
			ConstLabels: labels,
		}),
	}
	for _, result := range []ReconcileResult{ReconcileSucceeded, ReconcileRetried, ReconcileFailed} {
		l.reconciles.WithLabelValues(string(result))
	}
	running := func() bool { return ongoing(&l.run) }
	m.exportWhile(running, l.busy)
	m.exportWhile(running, countGauge(prometheus.GaugeOpts{
		Name: "unmoor_work_queue_depth", Help: "Keys that are due and wait for a worker.", ConstLabels: labels,
	}, depth))
	return l
}

// Run exports the queue's gauges until the context ends. A standby's queue only fills.
func (l *LoopMetrics) Run(ctx context.Context) { l.run.Store(&ctx) }

// Begin notes that work on a key begins, and returns the function to call at its end.
func (l *LoopMetrics) Begin() func(ReconcileResult) {
	began := time.Now()
	l.busy.Inc()
	return func(result ReconcileResult) {
		l.busy.Dec()
		l.duration.Observe(time.Since(began).Seconds())
		l.reconciles.WithLabelValues(string(result)).Inc()
	}
}
