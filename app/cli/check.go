package cli

import (
	"context"
	"math"
	"time"

	"github.com/urfave/cli/v2"
	"k8s.io/apimachinery/pkg/util/wait"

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
	reader, err := k.newReader(k.String(flagNamespace), false)
	if err != nil {
		return err
	}
	reader.WatchesAllUpTo = math.MaxInt
	strayKeys := reader.CollectStrayKeys()
	done := k.err.Progress(readingTheCluster)
	err = reader.Start(k.ctx())
	if done(); err != nil {
		return err
	}
	if reader.Installed {
		done = k.err.Progress("Waiting for a manager to apply the chart's values")
		awaitNewValues(k.ctx(), reader.CachedSettings)
		done()
	}
	done = k.err.Progress("Checking each node")
	check, err := reader.Check(k.ctx(), strayKeys())
	done()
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
