package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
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
)

func restartCommand() *cli.Command {
	return &cli.Command{
		Name: "restart", ArgsUsage: "POD", Usage: "restart a pod's containers in place", Action: onConsole(runRestart),
		Flags: podFlags(
			&cli.StringSliceFlag{
				Name: flagContainer, Aliases: []string{"c"}, Usage: "`NAME` of a container; repeat it for more",
				DefaultText: "all but init containers and sidecars",
			},
			&cli.BoolFlag{Name: flagWait, Usage: "show progress until it is done, and fail if it fails"},
			&cli.BoolFlag{Name: flagOrdered, Usage: "stop each container only when the one before it is ready again"},
			&cli.BoolFlag{Name: flagForce, Usage: "also stop a container that restarts by itself meanwhile"},
			&cli.StringFlag{Name: flagTimeout, Usage: "give up after this `DURATION`, 3s or more", DefaultText: "none"},
			outputFlag(),
		),
	}
}

func runRestart(k console) error {
	deadline, err := deadlineSeconds(k.Context)
	if err != nil {
		return usageError(k.Context, err, true)
	}
	name, err := k.podName()
	if err != nil {
		return err
	}
	// Requests need nothing of the installation's namespace, and a pod's owner may not be allowed to look for it.
	client, err := k.connect(types.DefaultNamespace)
	if err != nil {
		return err
	}
	pod, err := client.LiveDetailedPod(k.ctx(), name)
	if err != nil {
		return err
	}
	if pod == nil {
		return fmt.Errorf("there is no pod %q in namespace %s; name another with --namespace", name.Name, name.Namespace)
	}

	request, err := client.CreateRequest(k.ctx(), newRequest(k.Context, pod, deadline))
	if err != nil {
		return err
	}
	k.story.Say("Created request %s.", request.Name)
	err = (&follower{client: client, request: request, out: k.story, toTheEnd: k.Bool(flagWait)}).follow(k.ctx())
	result := report.NewRestartRequest(request)
	if noAgent, is := errors.AsType[noAgentError](err); is {
		result.Reason, result.Message = string(reason.NoAgent), noAgent.message()
	}
	return errors.Join(conclude(k, result), err)
}

// deadlineSeconds is nil without --timeout.
func deadlineSeconds(c *cli.Context) (*int64, error) {
	if !c.IsSet(flagTimeout) {
		return nil, nil
	}
	timeout, err := timeoutOf(c)
	return new(int64(timeout.Seconds())), err
}

func timeoutOf(c *cli.Context) (time.Duration, error) {
	timeout, err := settings.ParseDuration(strings.ToLower(types.Unquote(c.String(flagTimeout))))
	if err == nil && timeout < shortestTimeout {
		err = fmt.Errorf("--%s must be %s or more", flagTimeout, shortestTimeout)
	}
	return timeout, err
}

func newRequest(c *cli.Context, pod *cluster.DetailedPod, deadline *int64) *v1alpha1.ContainerRecreateRequest {
	request := &v1alpha1.ContainerRecreateRequest{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, GenerateName: pod.Name + "-"},
		Spec: v1alpha1.RecreateSpec{
			PodName: pod.Name, TTLSecondsAfterFinished: new(requestTTL), ActiveDeadlineSeconds: deadline,
			Strategy: v1alpha1.RecreateStrategy{OrderedRecreate: c.Bool(flagOrdered), ForceRecreate: c.Bool(flagForce)},
		},
	}
	for _, name := range strings.FieldsFunc(strings.Join(c.StringSlice(flagContainer), ","), func(r rune) bool { return r == ',' }) {
		request.Spec.Containers = append(request.Spec.Containers, v1alpha1.RecreateContainer{Name: strings.TrimSpace(name)})
	}
	for _, container := range pod.Containers {
		if !c.IsSet(flagContainer) && !container.Init {
			request.Spec.Containers = append(request.Spec.Containers, v1alpha1.RecreateContainer{Name: container.Name})
		}
	}
	return request
}
