package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const (
	flagContainer = "container"
	flagWait      = "wait"
	flagOrdered   = "ordered"
	flagTimeout   = "timeout"

	// requestTTL leaves time to look at a request, and keeps them from piling up.
	requestTTL = int32(24 * time.Hour / time.Second)
	// shortestTimeout is the least activeDeadlineSeconds that a request may have.
	shortestTimeout = 3 * time.Second
	// managerPatience is how long --wait waits for any manager to admit the request.
	managerPatience = 30 * time.Second
)

func restartCommand() *cli.Command {
	return &cli.Command{
		Name: "restart", ArgsUsage: "POD", Usage: "restart a pod's containers in place", Action: runRestart,
		Flags: kubeconfigFlags(
			&cli.StringFlag{Name: flagNamespace, Aliases: []string{"n"}, Usage: "the pod's `NAMESPACE`", DefaultText: "the context's"},
			&cli.StringSliceFlag{Name: flagContainer, Aliases: []string{"c"}, Usage: "`NAME` of a container; repeat it for more", DefaultText: "all but init containers and sidecars"},
			&cli.BoolFlag{Name: flagWait, Usage: "show progress until it is done, and fail if it fails"},
			&cli.BoolFlag{Name: flagOrdered, Usage: "stop each container only when the one before it is ready again"},
			&cli.BoolFlag{Name: flagForce, Usage: "also stop a container that restarts by itself meanwhile"},
			&cli.StringFlag{Name: flagTimeout, Usage: "give up after this `DURATION`, 3s or more", DefaultText: "none"},
		),
	}
}

func runRestart(c *cli.Context) error {
	if c.NArg() != 1 {
		return usageError(c, errors.New("name one pod"), true)
	}
	deadline, err := deadlineSeconds(c)
	if err != nil {
		return usageError(c, err, true)
	}
	client, err := connect(c)
	if err != nil {
		return err
	}
	namespace, _, err := kubeconfig(c).Namespace()
	if err != nil {
		return err
	}
	name := types.PodName{Namespace: namespace, Name: objectName("pod", c.Args().First())}
	pod, err := client.LiveDetailedPod(c.Context, name)
	if err != nil {
		return err
	}
	if pod == nil {
		return fmt.Errorf("there is no pod %q in namespace %s; name another with --namespace", name.Name, namespace)
	}

	request, err := client.CreateRequest(c.Context, newRequest(c, pod, deadline))
	if err != nil {
		return err
	}
	say(c.App.Writer, "Created request %s.", request.Name)
	if !c.Bool(flagWait) {
		return nil
	}
	return followRequest(c.Context, client, request, c.App.Writer)
}

// deadlineSeconds is nil without --timeout.
func deadlineSeconds(c *cli.Context) (*int64, error) {
	if !c.IsSet(flagTimeout) {
		return nil, nil
	}
	timeout, err := settings.ParseDuration(strings.ToLower(types.Unquote(c.String(flagTimeout))))
	if err == nil && timeout < shortestTimeout {
		err = fmt.Errorf("--%s must be %s or more", flagTimeout, shortestTimeout)
	}
	return new(int64(timeout.Seconds())), err
}

func newRequest(c *cli.Context, pod *types.DetailedPod, deadline *int64) *v1alpha1.ContainerRecreateRequest {
	request := &v1alpha1.ContainerRecreateRequest{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, GenerateName: pod.Name + "-"},
		Spec: v1alpha1.RecreateSpec{
			PodName: pod.Name, TTLSecondsAfterFinished: new(requestTTL), ActiveDeadlineSeconds: deadline,
			Strategy: v1alpha1.RecreateStrategy{OrderedRecreate: c.Bool(flagOrdered), ForceRecreate: c.Bool(flagForce)},
		},
	}
	for _, name := range c.StringSlice(flagContainer) {
		request.Spec.Containers = append(request.Spec.Containers, v1alpha1.RecreateContainer{Name: strings.TrimSpace(name)})
	}
	for _, container := range pod.Containers {
		if !c.IsSet(flagContainer) && !container.Init {
			request.Spec.Containers = append(request.Spec.Containers, v1alpha1.RecreateContainer{Name: container.Name})
		}
	}
	return request
}

// followRequest prints each step once, until the request is Completed.
func followRequest(ctx context.Context, client *datastore.Client, request *v1alpha1.ContainerRecreateRequest, out io.Writer) error {
	began, said := time.Now(), map[string]bool{}
	return wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		current, err := client.LiveRequest(ctx, request.Namespace, request.Name)
		if err != nil {
			return false, err
		}
		for _, line := range progress(current.Status) {
			if !said[line] {
				said[line] = true
				say(out, "%6.1fs  %s", time.Since(began).Seconds(), line)
			}
		}
		switch outcome := meta.FindStatusCondition(current.Status.Conditions, v1alpha1.RecreateSucceeded); {
		case outcome == nil && time.Since(began) > managerPatience:
			return false, fmt.Errorf("no manager has taken the request up. It will run when one does; to withdraw it: kubectl -n %s delete crr.unmoor.io %s", request.Namespace, request.Name)
		case outcome != nil && outcome.Status == metav1.ConditionFalse:
			return false, fmt.Errorf("%s: %s", outcome.Reason, outcome.Message)
		default:
			return !current.Open(), nil
		}
	})
}

func progress(status v1alpha1.RecreateStatus) []string {
	var lines []string
	add := func(reached bool, line string) {
		if reached {
			lines = append(lines, line)
		}
	}
	add(status.WaitingBehind != "", "waiting behind request "+status.WaitingBehind)
	for _, s := range status.ContainerRecreateStates {
		add(s.OrderedAt != nil, s.Name+": stopping")
		add(s.StoppedAt != nil && s.IsKilled, s.Name+": stopped")
		add(s.StoppedAt != nil && !s.IsKilled, s.Name+": had already stopped")
		add(s.StartedAt != nil, s.Name+": started")
		add(s.Phase == v1alpha1.ContainerSucceeded, s.Name+": ready")
	}
	return lines
}
