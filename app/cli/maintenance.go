package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
	"k8s.io/client-go/util/retry"

	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/app/cli/screen"
	"github.com/unmoor-io/unmoor/controller/fencing/watchdog"
	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
)

const (
	flagFor = "for"
	// disarmPatience covers a standby's takeover.
	disarmPatience = 30 * time.Second
)

func maintenanceCommand() *cli.Command {
	return &cli.Command{
		Name: "maintenance", Usage: "have unmoor leave a node alone while you work on it",
		Flags: clusterFlags(outputFlag()), Action: chooseCommand(cli.ShowSubcommandHelp),
		Subcommands: []*cli.Command{
			{
				Name: "start", ArgsUsage: "NODE", Action: onConsole(runMaintenanceStart),
				Usage: "keep its pods from failing over and its machine from being stopped, and wait until its watchdog is disarmed",
				Flags: clusterFlags(
					&cli.StringFlag{Name: flagFor, Value: "2h", Usage: "end it by itself after this `DURATION`"},
					&cli.StringFlag{Name: flagReason, Usage: "`TEXT` that says why, for status"},
					outputFlag(),
				),
			},
			{
				Name: "end", ArgsUsage: "NODE", Usage: "protect its pods again",
				Action: onConsole(runMaintenanceEnd), Flags: clusterFlags(outputFlag()),
			},
		},
	}
}

func runMaintenanceStart(k console) error {
	why, err := k.reason()
	if err != nil {
		return err
	}
	length, err := settings.ParseDuration(strings.ToLower(strings.TrimSpace(k.String(flagFor))))
	if err == nil && length == 0 {
		err = errors.New("it must be longer than 0")
	}
	if err != nil {
		return usageError(k.Context, fmt.Errorf("--%s: %w", flagFor, err), true)
	}
	var window types.MaintenanceWindow
	client, node, err := k.changeNode(func(client *datastore.Client, node *cluster.Node) error {
		until := client.Now().Server.Add(length).UTC().Round(time.Second)
		window = types.MaintenanceWindow{Until: until, By: client.LiveUser(k.ctx()), Reason: why}
		return client.StartMaintenance(k.ctx(), node, window)
	})
	if err != nil {
		return err
	}
	if err := k.awaitDisarmed(client, node); err != nil {
		return err
	}
	if node.Maintenance == types.MaintenanceAnnotation && node.MaintenanceWindow.Until.IsZero() {
		k.err.Line(screen.Yellow.Text("This replaces a maintenance that had no end."))
	}
	result := report.Maintenance{Node: node.Name, MaintenanceWindow: window}
	k.story.Say("%s", result)
	return conclude(k, result)
}

func runMaintenanceEnd(k console) error {
	_, node, err := k.changeNode(func(client *datastore.Client, node *cluster.Node) error {
		return client.EndMaintenance(k.ctx(), node)
	})
	if err != nil {
		return err
	}
	if node.Maintenance == types.MaintenanceAnnotation {
		k.story.Say("The maintenance of node %s is over.", node.Name)
	} else {
		k.story.Say("Node %s was not marked for maintenance.", node.Name)
	}
	if !node.IsReady() {
		k.story.Say("The node is not Ready. If its machine is off, power it on yourself.")
	}
	return conclude(k, report.Maintenance{Node: node.Name})
}

// changeNode returns the command's Node as it was before the change.
func (k console) changeNode(change func(*datastore.Client, *cluster.Node) error) (client *datastore.Client, node *cluster.Node, _ error) {
	name, err := oneObject(k.Context, "node")
	if err != nil {
		return nil, nil, err
	}
	if client, err = k.connect(k.String(flagNamespace)); err != nil {
		return nil, nil, err
	}
	err = retry.OnError(retry.DefaultBackoff, datastore.IsStale, func() (err error) {
		if node, err = client.LiveNode(k.ctx(), name); node == nil {
			return cmp.Or(err, noSuchNode(name))
		}
		return change(client, node)
	})
	return client, node, err
}

func noSuchNode(name string) error {
	return fmt.Errorf("there is no node %q; see: kubectl get nodes", name)
}

// awaitDisarmed also waits for the manager to have asked for that, since the agent could be about to arm.
func (k console) awaitDisarmed(client *datastore.Client, node *cluster.Node) error {
	defer k.err.Progress("Waiting for the watchdog of %s to be disarmed", node.Name)()
	disarmed, err := k.awaitManager(client, disarmPatience, func(ctx context.Context) (bool, error) {
		w, err := client.LiveWatchdog(ctx, node.Name)
		if w == nil {
			return true, err
		}
		return !w.Spec.Needed && !watchdog.Armed(w, node.BootID), err
	})
	if err != nil {
		return fmt.Errorf("node %s is marked for maintenance, but its watchdog may still be armed: %w", node.Name, err)
	}
	if !disarmed {
		return fmt.Errorf("node %s is marked for maintenance, but its watchdog is still armed, and can reset it.\n"+
			"Disarming takes a manager, and an agent that reaches the API server; see: unmoor check", node.Name)
	}
	return nil
}
