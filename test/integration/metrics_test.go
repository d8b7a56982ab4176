package integration

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/unmoor-io/unmoor/internal/telemetry"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/cluster/objects"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// scrape returns the samples as Prometheus would store them.
func (m *manager) scrape() (model.Vector, error) {
	response := httptest.NewRecorder()
	m.metrics.Handler().ServeHTTP(response, httptest.NewRequest(http.MethodGet, telemetry.MetricsPath, nil))
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(response.Body)
	if err != nil {
		return nil, err
	}
	var all model.Vector
	for _, family := range families {
		samples, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, family)
		if err != nil {
			return nil, err
		}
		all = append(all, samples...)
	}
	return all, nil
}

// gauges has values by series, whose labels are in the order of their names.
type gauges map[string]float64

const absent = -1

func (m *manager) exports(want gauges) await.Condition {
	return func(context.Context) error {
		samples, err := m.scrape()
		errs := []error{err}
		for series, value := range want {
			got := float64(absent)
			for _, sample := range samples {
				if sample.Metric.String() == series {
					got = float64(sample.Value)
				}
			}
			errs = append(errs, expect(got == value, "%s is %v, want %v", series, got, value))
		}
		return errors.Join(errs...)
	}
}

func heldFor(why reason.Reason, dryRun bool) string {
	return fmt.Sprintf(`unmoor_pods_held{dry_run="%t", reason=%q}`, dryRun, why)
}

func endedAs(result reason.Reason) string {
	return fmt.Sprintf(`unmoor_pod_failovers_total{result=%q}`, result)
}

func TestMetricsFollowAnOutage(t *testing.T) {
	const (
		leads, connected, down, overLimit = "unmoor_leader", "unmoor_api_server_in_sight", "unmoor_nodes_down", "unmoor_brake_on"
		invalid, open                     = "unmoor_settings_invalid", "unmoor_recreate_requests_open"
		fenced                            = `unmoor_pod_failover_step_duration_seconds_count{step="fence"}`
		timed                             = "unmoor_pod_failover_duration_seconds_count"
		refused                           = `unmoor_recreate_requests_total{result="PodTerminating"}`
		depth                             = `unmoor_work_queue_depth{loop="failover"}`
	)
	unfenced, blocked, recovered := heldFor(reason.NoFencing, false), heldFor(reason.BlockedByFinalizer, false), endedAs(reason.Recovered)
	f := alone(t, 3, values{settings.NameDryRun: "true", settings.NameTrigger: string(settings.NodeNotReady)})
	first := f.manager
	f.Eventually("every series to start at 0", first.exports(gauges{
		leads: 1, connected: 1, down: 0, overLimit: 0, invalid: 0, open: 0, depth: 0, unfenced: 0, recovered: 0, fenced: 0, timed: 0, refused: 0,
	}))
	second := f.start()
	standingBy := gauges{leads: 0, down: absent, overLimit: absent, invalid: absent, open: absent, depth: absent, unfenced: absent}

	workload := f.Workload("web", f.Volume(objects.Volume{Name: "web"}))
	workload.Finalizers = []string{"example.com/backup"}
	web := f.run(workload.Deployment())
	db, _ := f.database("db", unlistedDriver)
	f.dying.PowerOff()
	f.Nodes[1].PowerOff()
	f.Eventually("a dry run to be told apart", first.exports(gauges{
		down: 2, endedAs(reason.DryRun): 1, heldFor(reason.NoFencing, true): 1, unfenced: 0, recovered: 0, fenced: 0,
	}), second.exports(standingBy))

	f.set(settings.NameMaxDownNodes, "1")
	f.Eventually("the overLimit", first.exports(gauges{overLimit: 1, "unmoor_nodes_down_limit": 1, heldFor(reason.TooManyNodesDown, true): 2}))
	f.set(settings.NameLogLevel, "loud")
	f.Eventually("the invalid setting", first.exports(gauges{invalid: 1}))
	f.set(settings.NameLogLevel, "info")
	f.set(settings.NameMaxDownNodes, "100%")
	f.Eventually("both to pass, with the dry run counted once",
		because(web, reason.DryRun), first.exports(gauges{overLimit: 0, invalid: 0, endedAs(reason.DryRun): 1}))

	f.set(settings.NameDryRun, "false")
	once := gauges{recovered: 1, fenced: 1, timed: 1, endedAs(reason.DryRun): 1}
	f.Eventually("one pod to move and one to be held",
		first.exports(once), first.exports(gauges{blocked: 1, unfenced: 1, heldFor(reason.NoFencing, true): 0}))
	replacement := f.AwaitRunning("web", f.spare)
	f.patchPod(web, `{"metadata": {"finalizers": null}}`)
	f.patchPod(replacement, `{"metadata": {"finalizers": null}}`)
	f.Eventually("the finalizer to go", because(web, reason.Recovered), first.exports(gauges{blocked: 0}), first.exports(once))

	f.Eventually("the eviction", f.Terminating(db))
	f.ask(db)
	waiting := f.ask(replacement, func(s *v1alpha1.RecreateSpec) { s.Strategy.UnreadyGracePeriodSeconds = new(int64(3600)) })
	f.Eventually("one request to end and one to run", waiting.Is(reason.Recreating), first.exports(gauges{refused: 1, open: 1}))
	must(t, waiting.Delete(t.Context()))

	first.before("", "/leases/"+types.LeaderLease, func() error { return errors.New("cut off") })
	f.Eventually("the gauges to move to the new leader, and the counts to stay",
		first.exports(standingBy), first.exports(gauges{connected: 0}), first.exports(once),
		second.exports(gauges{leads: 1, connected: 1, down: 2, unfenced: 1, open: 0}))

	var mayRecord atomic.Bool
	second.before(http.MethodPost, "/"+v1alpha1.NodeFailoversResource, func() error { return expect(mayRecord.Load(), "not yet") })
	must(t, second.exports(gauges{recovered: 0})(t.Context()))
	f.Eventually("the record to be deleted", func(ctx context.Context) error { return admin.DeleteRecord(ctx, f.record(f.dying)) })
	f.Eventually("its held pod to go with it", second.exports(gauges{unfenced: 0}))
	mayRecord.Store(true)
	f.Eventually("a new record to hold it", second.exports(gauges{unfenced: 1}))
	f.dying.PowerOn()
	f.Nodes[1].PowerOn()
	f.Eventually("the gauges to fall", second.exports(gauges{down: 0, unfenced: 0, recovered: 0}))

	samples, err := second.scrape()
	must(t, err)
	if all := samples.String(); strings.Contains(all, f.dying.Name) || strings.Contains(all, db.Name) {
		t.Errorf("a label names a node or a pod:\n%s", all)
	}
}
