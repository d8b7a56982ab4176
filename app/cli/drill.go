package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v2"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/unmoor-io/unmoor/app/cli/drill"
	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/app/cli/screen"
	"github.com/unmoor-io/unmoor/controller/fencing"
	"github.com/unmoor-io/unmoor/datastore"
	drillclient "github.com/unmoor-io/unmoor/datastore/drill"
	"github.com/unmoor-io/unmoor/datastore/rbac"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
)

const (
	flagStorageClass = "storage-class"
	flagSize         = "size"
)

func drillCommand() *cli.Command {
	return &cli.Command{
		Name: "drill", Before: noArguments, Action: onConsole(runDrill),
		Usage: "find out on a scratch volume whether a driver's detach cuts off a running node",
		Flags: clusterFlags(
			&cli.StringFlag{Name: flagStorageClass, Usage: "`NAME` of the StorageClass to test"},
			&cli.StringFlag{Name: flagNode, Usage: "`NODE` to run on", DefaultText: "the scheduler's choice"},
			&cli.StringFlag{Name: flagSize, Value: "1Gi", Usage: "`SIZE` of the scratch volume"},
			&cli.StringFlag{Name: flagTimeout, Value: fencing.StuckAfter.String(), Usage: "wait this `DURATION` for the driver to detach"},
			&cli.BoolFlag{Name: flagYes, Aliases: []string{"y"}, Usage: "do not ask first"},
			outputFlag(),
		),
	}
}

func drillWriterCommand() *cli.Command {
	return &cli.Command{
		Name: drill.WriterCommand, Hidden: true, ArgsUsage: "DIRECTORY", Usage: "write to a volume, as the pod of a drill",
		Action: func(c *cli.Context) error { return drill.Write(c.Context, c.Args().First(), c.App.Writer) },
	}
}

func runDrill(k console) error {
	d, err := k.drillFromFlags()
	if err != nil {
		return usageError(k.Context, err, true)
	}
	client, err := k.connect(k.String(flagNamespace))
	if err != nil {
		return err
	}
	d.Cluster = drillclient.New(client)
	class, err := k.prepareDrill(client, d)
	if err != nil {
		return err
	}
	stored, err := client.LiveSettings(k.ctx())
	if err != nil {
		return err
	}
	if finding := drill.WithoutRunning(class); finding.Verdict != "" {
		return k.show(report.NewDrill(finding, class.Mount, "", settings.Load(stored)))
	}
	if err := k.confirmDrill(class); err != nil {
		return err
	}

	// The clean-up must outlive a terminal that hangs up, and a pipe that Ctrl-C has ended too.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(k.ctx(), syscall.SIGHUP)
	defer stop()
	finding, err := d.Run(ctx)
	cleanUpErr := d.CleanUp(ctx)
	if err != nil {
		return errors.Join(err, cleanUpErr)
	}
	d.Volume.Class, d.Volume.MultiNode = class.Class, class.MultiNode
	err = k.show(report.NewDrill(finding, cluster.Mount{Volume: d.Volume}, d.Node, settings.Load(stored)))
	return cmp.Or(cleanUpErr, err)
}

func (k console) drillFromFlags() (*drill.Drill, error) {
	class := objectName("storageclass", k.String(flagStorageClass))
	if class == "" {
		return nil, fmt.Errorf("name a StorageClass with --%s", flagStorageClass)
	}
	size, err := resource.ParseQuantity(types.Unquote(k.String(flagSize)))
	if err != nil || size.Sign() <= 0 {
		return nil, fmt.Errorf("--%s %q is not a size such as 20Gi", flagSize, k.String(flagSize))
	}
	timeout, err := timeoutOf(k.Context)
	spec := cluster.DrillSpec{StorageClass: class, Node: nodeName(k.String(flagNode)), Size: size.Value(), Command: drill.WriterCommand}
	return &drill.Drill{Spec: spec, DetachTimeout: timeout, Progress: k.err}, err
}

// prepareDrill finds what would stop the drill, or its clean-up, before anything is made.
func (k console) prepareDrill(client *datastore.Client, d *drill.Drill) (*cluster.DrillClass, error) {
	if err := client.CheckPermitted(k.ctx(), rbac.Drill); err != nil {
		return nil, err
	}
	if name := d.Spec.Node; name != "" {
		if node, err := client.LiveNode(k.ctx(), name); err != nil || !node.IsReady() {
			return nil, cmp.Or(err, fmt.Errorf("there is no Ready node %q; see: kubectl get nodes", name))
		}
	}
	class, err := d.Cluster.LiveClass(k.ctx(), d.Spec.StorageClass)
	if class == nil && err == nil {
		err = fmt.Errorf("there is no StorageClass %q; see: kubectl get storageclasses", d.Spec.StorageClass)
	}
	return class, err
}

func (k console) confirmDrill(class *cluster.DrillClass) error {
	if k.Bool(flagYes) {
		return nil
	}
	k.err.Paragraph(screen.Span{}, fmt.Sprintf(
		"The drill makes a volume from a copy of StorageClass %s, detaches it under a pod that writes to it, and removes all three. "+
			"It touches no other volume. A driver that takes this badly can leave a stuck mount on the node until its next reboot; "+
			"choose the node with --%s.",
		class.Class.Name, flagNode))
	if !k.interactive() {
		return fmt.Errorf("there is no terminal to ask on; add --%s", flagYes)
	}
	if !k.ask("Go on?") {
		return errors.New("not confirmed; nothing was changed")
	}
	return nil
}
