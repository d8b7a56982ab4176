package ask

import (
	"context"

	"github.com/unmoor-io/unmoor/app/cli/check"
	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/datastore/inspect"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
)

// Check needs a Reader that watches every kind.
func (r Reader) Check(ctx context.Context, strayKeys []cluster.StrayKey) (report.Check, error) {
	noPreflights, err := r.preflight(ctx, func(report.Cluster) []string { return r.CachedNodeNames() })
	if err != nil {
		return report.Check{}, err
	}
	stored := r.CachedSettings()
	var withControllers []string
	for _, pod := range r.CachedPodsWhere(func(pod *cluster.Pod) bool { return pod.Role != "" }) {
		withControllers = types.AppendNew(withControllers, pod.Namespace)
	}
	facts := check.Facts{
		Installation: inspect.LiveInstallation(ctx, r.Client, withControllers), Overridden: settings.Overridden(stored), StrayKeys: strayKeys,
	}
	if blacklist := settings.Suppose(stored, r.Supposed).ControllerBlacklist; len(blacklist) > 0 {
		kinds, err := r.LiveKinds(ctx)
		if err != nil {
			return report.Check{}, err
		}
		facts.UnknownKinds = blacklist.Unknown(kinds)
	}
	return answer(ctx, r, noPreflights, func(c report.Cluster) (report.Check, error) {
		facts.HiddenAnnotations = r.HiddenAnnotations()
		return check.Run(c, facts), nil
	})
}
