package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/cluster/process"
	"github.com/unmoor-io/unmoor/types/reason"
)

const (
	// stuckPods is how many volume pods the node has that is lost while the commands run.
	stuckPods = 110
	watchFor  = 10 * time.Second
	// runs is more than one because the API server collects its gigabytes of garbage on the same processors, now and then.
	runs = 5
)

// commands times the CLI's commands in a healthy cluster, and then in an outage. No attacher runs until
// the end, so the failover stays at the detach.
func commands(ctx context.Context, c *cluster, manager *subject) error {
	healthy := workerName(0)
	pod, err := c.statefulPodOn(ctx, healthy)
	if err != nil {
		return err
	}
	if err := c.timeCommands(ctx, "", runs, []string{"status"}, []string{"explain", pod}, []string{"plan", healthy}); err != nil {
		return err
	}

	lost, _, err := c.fail(ctx, 1, stuckPods)
	if err != nil {
		return err
	}
	if pod, err = c.statefulPodOn(ctx, lost[0]); err != nil {
		return err
	}
	if err := await.Eventually(ctx, patience, "every detach to begin", func(ctx context.Context) error {
		record, _, err := c.recordOf(ctx, lost[0])
		if err != nil {
			return err
		}
		begun := 0
		for _, entry := range record.Status.Pods {
			if entry.Reason.Outcome() == reason.Moving {
				begun++
			}
		}
		if begun < stuckPods {
			return fmt.Errorf("%d have, and the manager's log ends with: %s", begun, manager.LogTail())
		}
		return nil
	}); err != nil {
		return err
	}
	during := fmt.Sprintf(", while %d pods move", stuckPods)
	if err := c.timeCommands(ctx, during, runs, []string{"status"}, []string{"explain", pod}, []string{"plan", healthy}); err != nil {
		return err
	}
	if err := c.timeWatch(ctx, during); err != nil {
		return err
	}
	ctx, stopDriver := context.WithCancel(ctx)
	defer stopDriver()
	d, err := c.startDriver(ctx)
	if err == nil {
		_, err = d.await(ctx, lost, stuckPods)
	}
	return err
}

// check comes last, since the API server is busy for long afterwards with the garbage of sending every pod.
func check(ctx context.Context, c *cluster, _ *subject) error {
	return c.timeCommands(ctx, ", once", 1, []string{"check"})
}

func (c *cluster) statefulPodOn(ctx context.Context, node string) (string, error) {
	pods, err := c.ControlPlane.Client.CoreV1().Pods(corev1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	if err != nil {
		return "", err
	}
	for _, pod := range pods.Items {
		if pod.Spec.Volumes[0].PersistentVolumeClaim != nil {
			return pod.Namespace + "/" + pod.Name, nil
		}
	}
	return "", fmt.Errorf("node %s has no pod with a claim", node)
}

// timeCommands fails if one finds a problem, since pods that could not move take other paths through the code.
func (c *cluster) timeCommands(ctx context.Context, when string, runs int, all ...[]string) error {
	for _, args := range all {
		var wall, cpu []time.Duration
		for range runs {
			cmd, began := exec.CommandContext(ctx, c.binary, append(args, "--kubeconfig", c.Kubeconfig())...), time.Now()
			// A detach with no attacher is called stuck after a while.
			if output, err := cmd.CombinedOutput(); err != nil && !bytes.Contains(output, []byte(reason.DetachStuck)) {
				return fmt.Errorf("%s: %w\n%s", args[0], err, bytes.TrimSpace(output))
			}
			wall, cpu = append(wall, time.Since(began)), append(cpu, cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())
		}
		slices.Sort(wall)
		slices.Sort(cpu)
		fmt.Printf("  unmoor %s%s: median %.1f s, worst %.1f s (%.1f s of processor time)\n",
			args[0], when, wall[runs/2].Seconds(), wall[runs-1].Seconds(), cpu[runs/2].Seconds())
	}
	return nil
}

func (c *cluster) timeWatch(ctx context.Context, when string) (err error) {
	watch := &subject{logPath: c.file("watch.log")}
	cmd := exec.Command(c.binary, "status", "--watch", "--kubeconfig", c.Kubeconfig())
	if watch.Process, err = process.Start(cmd, watch.logPath); err != nil {
		return err
	}
	defer watch.Kill()
	if err := watch.awaitLog(ctx, "Nodes"); err != nil {
		return err
	}
	before, errBefore := watch.cpuTime()
	errPause := pause(ctx, watchFor)
	after, errAfter := watch.cpuTime()
	peak, errPeak := watch.peakMiB()
	if err := errors.Join(errBefore, errPause, errAfter, errPeak); err != nil {
		return err
	}
	fmt.Printf("  unmoor status --watch%s: peak %d MiB, %.1f%% of a core\n", when, peak, 100*(after-before).Seconds()/watchFor.Seconds())
	return nil
}
