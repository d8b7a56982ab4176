package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/urfave/cli/v2"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/unmoor-io/unmoor/app/cli/ask"
	"github.com/unmoor-io/unmoor/app/cli/check"
	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/datastore/rbac"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
)

func checkCommand() *cli.Command {
	return &cli.Command{
		Name: "check", Before: noArguments, Action: onConsole(runCheck), Flags: clusterFlags(supposeFlags()...),
		Usage: "check the installation and its permissions, and list the drivers and workloads that would not fail over",
	}
}

func runCheck(k console) error {
	supposed, err := k.supposed()
	if err != nil {
		return err
	}
	client, installed, err := k.connectToLook(k.String(flagNamespace), false)
	if err != nil {
		return err
	}
	store := datastore.NewReadOnlyStore(client, installed)
	strayKeys := store.CollectStrayKeys()
	if err := k.fill(store, rbac.ReadOnly()); err != nil {
		return err
	}
	if installed {
		done := k.err.Progress("Waiting for a manager to apply the chart's values")
		awaitNewValues(k.ctx(), store.CachedSettings)
		done()
	}
	check, err := k.check(store, installed, supposed, strayKeys())
	if err != nil {
		return err
	}
	return k.show(check)
}

// awaitNewValues gives a manager the time to apply the values of a chart that has just been installed or upgraded.
// If none does, the check says so.
func awaitNewValues(ctx context.Context, stored func() cluster.StoredSettings) {
	_ = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, appliedPatience, true, func(context.Context) (bool, error) {
		return len(settings.ConfigMapOf(stored()).Pending) == 0, nil
	})
}

func (k console) check(s *datastore.Store, installed bool, supposed settings.File, strayKeys []cluster.StrayKey) (report.Check, error) {
	defer k.err.Progress("Checking each node")()
	ctx := k.ctx()
	s.ReadCustomOwners(ctx)
	leader, err := s.LiveLeader(ctx)
	if err != nil {
		return report.Check{}, err
	}
	cluster := report.Cluster{
		Caches: s, Installed: installed, Leader: leader, Now: s.Now(),
		Settings: settings.Suppose(s.CachedSettings(), supposed), Supposed: len(supposed) > 0,
	}
	if err := readPreflights(ctx, s, cluster.Settings); err != nil {
		cluster.NoPreflights = err.Error()
	}
	facts := check.Facts{
		Installation: s.LiveInstallation(ctx), Overridden: settings.Overridden(s.CachedSettings()),
		StrayKeys: strayKeys, UnreadableVetoes: s.CachedUnreadableVetoes(),
	}
	if blacklist := cluster.Settings.ControllerBlacklist; len(blacklist) > 0 {
		kinds, err := s.LiveKinds(ctx)
		if err != nil {
			return report.Check{}, err
		}
		facts.UnknownKinds = blacklist.Unknown(kinds)
	}
	return check.Run(cluster, facts), nil
}

// mostPreflights is as many as the client's rate limit allows in about twenty seconds.
const mostPreflights = 2000

func readPreflights(ctx context.Context, s *datastore.Store, cfg settings.Settings) error {
	pods := ask.NeedingPreflight(s, s.CachedNodeNames(), cfg)
	if err := s.ReadPreflights(ctx, pods[:min(len(pods), mostPreflights)]); err != nil || len(pods) <= mostPreflights {
		return err
	}
	return fmt.Errorf("check stops after %d of the %d pods, where plan asks about all of a node's", mostPreflights, len(pods))
}
