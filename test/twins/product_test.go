package twins

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/cluster/controlplane"
	"github.com/unmoor-io/unmoor/test/cluster/process"
	"github.com/unmoor-io/unmoor/test/install"
	"github.com/unmoor-io/unmoor/test/twins/workload"
)

const (
	managerUser = "system:serviceaccount:unmoor-system:unmoor-manager"
	// foundProblem is the exit code of a command that has its answer, and does not like it.
	foundProblem = 2
)

// chosen selects every workload, as early as kubelets that serve no port allow.
var chosen = map[settings.Name]string{
	"node-down-pod-deletion-policy":            "delete-both-statefulset-and-deployment-pod-and-annotated-pods",
	"enable-deletion-of-controller-owned-pods": "true",
	"driver-fencing":                           "*=detach",
	"failover-trigger":                         "node-not-ready",
	"node-down-delay":                          "1s",
	"max-down-nodes":                           "100%",
}

// product is unmoor as a user has it: a manager with the installed permissions, and the commands, which an administrator runs.
type product struct {
	binary, dir     string
	adminKubeconfig string
	manager         *process.Process
	// stopsMachines is true if the nodes have fences.
	stopsMachines bool
}

func (p *product) managerKubeconfig() string { return filepath.Join(p.dir, "manager.kubeconfig") }

func (p *product) install(ctx context.Context, plane *controlplane.ControlPlane) error {
	p.adminKubeconfig = plane.Kubeconfig()
	config, err := install.Unmoor(ctx, plane)
	if err != nil {
		return err
	}
	values := maps.Clone(chosen)
	if p.stopsMachines {
		// The address of a simulated node answers even while it is cut off.
		values["live-node-delay"] = "0"
	}
	for name, value := range values {
		if err := install.Set(ctx, plane, name, json.RawMessage(strconv.Quote(value))); err != nil {
			return err
		}
	}
	return controlplane.WriteKubeconfig(config, p.managerKubeconfig())
}

func (p *product) start(plane *controlplane.ControlPlane) (err error) {
	args := []string{"manager", "--kubeconfig", p.managerKubeconfig()}
	if p.stopsMachines {
		args = append(args, "--watchdog-nodes", workload.WatchdogLabel)
	}
	p.manager, err = process.Start(exec.Command(p.binary, args...), plane.LogPath("unmoor"))
	return err
}

// stop reports a manager that had ended by itself.
func (p *product) stop() error {
	if p.manager == nil {
		return nil
	}
	defer p.manager.Kill()
	return p.manager.Err()
}

// awaitManager relies on the exit code of status, which is not 0 until a manager acts.
func (p *product) awaitManager(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	return await.Eventually(ctx, waitLimit, "the manager", func(ctx context.Context) error {
		if ended := p.manager.Err(); ended != nil {
			cancel(ended)
		}
		_, err := p.run(ctx, "status")
		return err
	})
}

func (p *product) run(ctx context.Context, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, p.binary, args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+p.adminKubeconfig)
	output, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("unmoor %v: %w: %s%.2000s", args, err, exit.Stderr, output)
	}
	return output, err
}

// answer is what plan, or a NodeFailover, says of a pod. The reason and the message are only for whoever reads a failure.
type answer struct {
	Namespace, Name string
	Moves           bool
	Reason, Message string
}

func (p *product) plan(ctx context.Context, node string) ([]answer, error) {
	output, err := p.run(ctx, "plan", node, "-o", "json")
	if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || exit.ExitCode() != foundProblem) {
		return nil, err
	}
	var plan struct{ Pods []answer }
	err = json.Unmarshal(output, &plan)
	return plan.Pods, err
}
