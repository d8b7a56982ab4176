package cli

import (
	"context"
	"time"

	"github.com/urfave/cli/v2"
	"k8s.io/apimachinery/pkg/util/wait"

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
	facts := report.CheckFacts{Installation: s.LiveInstallation(ctx), Overridden: settings.Overridden(s.CachedSettings()), StrayKeys: strayKeys}
	if managers := facts.Installation.Managers; managers != nil {
		if facts.UnreadableVetoes, err = s.LiveUnreadableVetoes(ctx, managers.Account); err != nil {
			facts.Installation.Unread = append(facts.Installation.Unread, err.Error())
		}
	}
	if blacklist := cluster.Settings.ControllerBlacklist; len(blacklist) > 0 {
		kinds, err := s.LiveKinds(ctx)
		if err != nil {
			return report.Check{}, err
		}
		facts.UnknownKinds = blacklist.Unknown(kinds)
	}
	return report.NewCheck(cluster, facts), nil
}
