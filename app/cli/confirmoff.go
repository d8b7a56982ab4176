package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/urfave/cli/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/app/cli/screen"
	"github.com/unmoor-io/unmoor/controller/failover/plan"
	"github.com/unmoor-io/unmoor/controller/nodehealth"
	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const (
	flagYes    = "yes"
	flagReason = "reason"
)

func confirmOffCommand() *cli.Command {
	return &cli.Command{
		Name: "confirm-off", ArgsUsage: "NODE", Action: onConsole(runConfirmOff),
		Usage: "confirm that a machine is off, which unmoor accepts as proof for all its volumes",
		Flags: clusterFlags(
			&cli.StringFlag{Name: flagReason, Usage: "`TEXT` that says how you know, for the Event and the history"},
			&cli.BoolFlag{Name: flagYes, Aliases: []string{"y"}, Usage: "do not ask first"},
			&cli.BoolFlag{Name: flagForce, Usage: "confirm it even if the node's FenceDevice reports the machine on"},
			outputFlag(),
		),
	}
}

func runConfirmOff(k console) error {
	name, err := oneObject(k.Context, "node")
	if err != nil {
		return err
	}
	why, err := k.reason()
	if err != nil {
		return err
	}
	client, err := k.connect(k.String(flagNamespace))
	if err != nil {
		return err
	}
	ctx := k.ctx()
	first, err := readNode(ctx, client, name)
	if err != nil {
		return err
	}
	if first.Node == nil && first.OpenRecord() == nil {
		return fmt.Errorf("there is no node %q, and no open NodeFailover for one; see: kubectl get nodes,nodefailovers", name)
	}
	if err := awaitSilence(ctx, client, first, k.err); err != nil {
		return err
	}
	if !k.Bool(flagForce) {
		if err := k.awaitDeviceNotOn(client, name); err != nil {
			return err
		}
	}

	k.err.Line(screen.Yellow.Text("If %s is in fact running, it and another node may write to the same volumes and corrupt them.", name))
	if !k.Bool(flagYes) && k.interactive() && !k.ask(fmt.Sprintf("Is %s powered off?", name)) {
		return errors.New("not confirmed; nothing was changed")
	}
	confirmation := &v1alpha1.Confirmation{
		At: metav1.NewMicroTime(client.Now().Server), By: client.LiveUser(ctx), Reason: why,
		LeaseRenewTime: first.Lease.Heartbeat(), UnlessReportedOn: !k.Bool(flagForce),
	}
	record, err := saveConfirmation(ctx, client, first, confirmation)
	if err != nil {
		return err
	}
	kept := record.Spec.ConfirmedOff
	if kept.Reason == "" && why != "" {
		k.err.Line(screen.Yellow.Text("The reason was not stored, because the cluster's CRDs are older than this command."))
	}
	if err := k.awaitAccepted(client, record); err != nil {
		return err
	}
	k.story.Say("Node %s is confirmed off in NodeFailover %s. Any later heartbeat voids this.", name, record.Name)
	return conclude(k, report.Confirmation{Node: name, Failover: record.Name, By: confirmation.By, Reason: kept.Reason})
}

// reason returns that flag's text as one line.
func (k console) reason() (string, error) {
	why := strings.Join(strings.Fields(k.String(flagReason)), " ")
	if utf8.RuneCountInString(why) > v1alpha1.MaxConfirmationReason {
		tooLong := fmt.Errorf("--%s may have at most %d characters", flagReason, v1alpha1.MaxConfirmationReason)
		return "", usageError(k.Context, tooLong, true)
	}
	return why, nil
}

func saveConfirmation(
	ctx context.Context, client *datastore.Client, first cluster.Snapshot, confirmation *v1alpha1.Confirmation,
) (saved *v1alpha1.NodeFailover, _ error) {
	err := retry.OnError(retry.DefaultBackoff, datastore.IsStale, func() error {
		current, err := readSilentNode(ctx, client, first)
		if err != nil {
			return err
		}
		record, err := recordToWrite(current)
		if err != nil {
			return err
		}
		record.Spec.ConfirmedOff = confirmation
		saved, err = client.SaveRecordSpec(ctx, record)
		return err
	})
	return saved, err
}

func recordToWrite(node cluster.Snapshot) (*v1alpha1.NodeFailover, error) {
	record := plan.RecordFor(node)
	if node.Node != nil && node.Node.UID != record.Spec.NodeUID {
		return nil, fmt.Errorf("NodeFailover %s is about an earlier node named %s; try again when the manager has closed it",
			record.Name, node.NodeName)
	}
	return record, nil
}

// awaitAccepted returns when the manager has read the record's confirmation, and fails if it is no proof.
func (k console) awaitAccepted(client *datastore.Client, record *v1alpha1.NodeFailover) error {
	var evidence *v1alpha1.OffEvidence
	waited := k.err.Progress("Waiting for the manager to read the confirmation")
	read, err := k.awaitManager(client, appliedPatience, func(ctx context.Context) (bool, error) {
		records, err := client.LiveRecords(ctx, record.Spec.NodeName)
		i := slices.IndexFunc(records, func(r *v1alpha1.NodeFailover) bool { return r.UID == record.UID })
		if i < 0 {
			return false, err
		}
		if e := records[i].Status.EvidenceFrom(nodehealth.ConfirmOffSource); e != nil && e.Since.Equal(&record.Spec.ConfirmedOff.At) {
			evidence = e
		}
		return evidence != nil || !records[i].Open(), nil
	})
	waited()
	switch {
	case err != nil:
		return fmt.Errorf("the confirmation is stored, but cannot be read back: %w", err)
	case !read:
		k.err.Line(screen.Yellow.Text("Stored, but no manager has read it yet. One will when it runs."))
		if record.Spec.ConfirmedOff.UnlessReportedOn {
			k.err.Line(screen.Yellow.Text("If one runs, it may be unable to ask the node's FenceDevice. To skip that, add --force."))
		}
	case evidence == nil:
		return fmt.Errorf("NodeFailover %s was closed before the confirmation counted; try again", record.Name)
	case evidence.Void:
		return fmt.Errorf("the confirmation is void: node %s has sent a heartbeat, its kubelet answers, or its FenceDevice reports it on",
			record.Spec.NodeName)
	}
	return nil
}

func readNode(ctx context.Context, client *datastore.Client, name string) (snapshot cluster.Snapshot, err error) {
	snapshot.NodeName = name
	if snapshot.Records, err = client.LiveRecords(ctx, name); err != nil {
		return snapshot, err
	}
	if snapshot.Node, err = client.LiveNode(ctx, name); err != nil {
		return snapshot, err
	}
	snapshot.Lease, err = client.LiveLease(ctx, name)
	return snapshot, err
}

// readSilentNode reads the node again, and fails if it has renewed its Lease since first.
func readSilentNode(ctx context.Context, client *datastore.Client, first cluster.Snapshot) (cluster.Snapshot, error) {
	current, err := readNode(ctx, client, first.NodeName)
	if err == nil && current.Lease != nil && !current.Lease.Heartbeat().Equal(first.Lease.Heartbeat()) {
		err = fmt.Errorf("node %s is still heartbeating, so it is not off; power it off first", first.NodeName)
	}
	return current, err
}

// awaitSilence returns once the node has missed a renewal.
func awaitSilence(ctx context.Context, client *datastore.Client, first cluster.Snapshot, progress *screen.Screen) error {
	if first.Lease == nil {
		return nil
	}
	wait := nodehealth.HeartbeatTimeout(first.Lease, settings.Defaults())
	if written := first.Lease.Written; !written.IsZero() {
		// Written is truncated to whole seconds, so the renewal may have been up to a second later.
		wait = min(wait, written.Add(wait+time.Second).Sub(client.Now().Server))
	}
	if wait <= 0 {
		return nil
	}
	defer progress.Progress("Waiting up to %s to see whether %s still heartbeats", max(time.Second, wait.Round(time.Second)), first.NodeName)()
	for deadline := time.Now().Add(wait); time.Now().Before(deadline); {
		select {
		case <-time.After(250 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
		if _, err := readSilentNode(ctx, client, first); err != nil {
			return err
		}
	}
	return nil
}
