package cli

import (
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const (
	flagLimit = "limit"

	// textLimit fits a few screens. JSON and YAML have no limit by default.
	textLimit = 10
)

func historyCommand() *cli.Command {
	return &cli.Command{
		Name: "history", ArgsUsage: "[NODE]", Usage: "show past outages, and how long each step took", Action: onConsole(runHistory),
		Flags: clusterFlags(
			&cli.IntFlag{
				Name: flagLimit, Usage: "show only the last `COUNT` outages; 0 is all",
				DefaultText: fmt.Sprintf("%d, or all with -o", textLimit),
			},
			outputFlag(),
		),
	}
}

func runHistory(k console) (err error) {
	var node string
	if k.NArg() > 0 {
		if node, err = oneObject(k.Context, "node"); err != nil {
			return err
		}
	}
	limit := k.Int(flagLimit)
	switch {
	case limit < 0:
		return usageError(k.Context, errors.New("--limit must be 0 or more"), true)
	case !k.IsSet(flagLimit) && k.format == "":
		limit = textLimit
	}
	client, err := k.connect(k.String(flagNamespace))
	if err != nil {
		return err
	}
	records, err := k.records(client, node)
	if err != nil {
		return err
	}
	return k.show(report.NewHistory(records, limit))
}

func (k console) records(client *datastore.Client, node string) ([]*v1alpha1.NodeFailover, error) {
	defer k.err.Progress("Reading the records")()
	if node == "" {
		return client.LiveAllRecords(k.ctx())
	}
	records, err := client.LiveRecords(k.ctx(), node)
	if err != nil || len(records) > 0 {
		return records, err
	}
	// A typo must not read as a node that never failed.
	if found, err := client.LiveNode(k.ctx(), node); err != nil || found != nil {
		return nil, err
	}
	return nil, fmt.Errorf("there is no node %q, and no record of one; see: kubectl get nodes,nodefailovers", node)
}
