// Package cri talks to the node's container runtime.
package cri

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	k8stypes "k8s.io/apimachinery/pkg/types"
	internalapi "k8s.io/cri-api/pkg/apis"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
	remote "k8s.io/cri-client/pkg"
)

// UsualSockets are tried in this order. Those of distributions come first, because their nodes may run a
// second containerd that the kubelet does not use. RKE2 has the same as k3s.
var UsualSockets = []string{
	"/run/k3s/containerd/containerd.sock", "/run/k0s/containerd.sock", "/var/snap/microk8s/common/run/containerd.sock",
	"/run/containerd/containerd.sock", "/run/crio/crio.sock",
}

// The kubelet's labels on what it creates.
const (
	podUIDLabel = "io.kubernetes.pod.uid"
	nameLabel   = "io.kubernetes.container.name"
)

// requestTimeout is added to the grace period of a stop.
const requestTimeout = 30 * time.Second

// Client is a connection to a runtime.
type Client struct {
	// Socket is the path on the node.
	Socket  string
	service internalapi.RuntimeService
}

// Connect uses the first of the sockets that answers. root is where the node's file system is mounted.
func Connect(ctx context.Context, root string, sockets []string) (*Client, error) {
	var errs []error
	for _, socket := range sockets {
		socket = strings.TrimPrefix(socket, "unix://")
		path := filepath.Join("/", root, socket)
		if _, err := os.Stat(path); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", socket, errors.Unwrap(err)))
			continue
		}
		service, err := remote.NewRemoteRuntimeServiceBuilder().
			WithEndpoint("unix://" + path).
			WithConnectionTimeout(requestTimeout).
			WithTracerProvider(nil).
			Build(ctx)
		if err == nil {
			return &Client{Socket: socket, service: service}, nil
		}
		errs = append(errs, fmt.Errorf("%s: %w", socket, err))
	}
	return nil, fmt.Errorf("found no container runtime: %s", strings.ReplaceAll(errors.Join(errs...).Error(), "\n", "; "))
}

// Container is what the runtime knows of one container instance.
type Container struct {
	// PodUID and Name come from the labels that the kubelet gave it.
	PodUID k8stypes.UID
	Name   string
	Exited bool
}

// bare strips the runtime's name, which a pod's status puts before an ID.
func bare(id string) string {
	if _, rest, found := strings.Cut(id, "://"); found {
		return rest
	}
	return id
}

// Container returns nil if the runtime has no such container.
func (c *Client) Container(ctx context.Context, id string) (*Container, error) {
	response, err := c.service.ContainerStatus(ctx, bare(id), false)
	if status.Code(err) == codes.NotFound {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	s := response.GetStatus()
	return &Container{
		PodUID: k8stypes.UID(s.GetLabels()[podUIDLabel]), Name: s.GetLabels()[nameLabel],
		Exited: s.GetState() == runtimeapi.ContainerState_CONTAINER_EXITED,
	}, nil
}

// HasPod reports whether the runtime has a sandbox of the pod.
func (c *Client) HasPod(ctx context.Context, uid k8stypes.UID) (bool, error) {
	sandboxes, err := c.service.ListPodSandbox(ctx, &runtimeapi.PodSandboxFilter{LabelSelector: map[string]string{podUIDLabel: string(uid)}})
	return len(sandboxes) > 0, err
}

// Exec runs a command in a container. Its output is dropped, since it may hold secrets.
func (c *Client) Exec(ctx context.Context, id string, command []string, timeout time.Duration) error {
	_, _, err := c.service.ExecSync(ctx, bare(id), command, timeout)
	if exit := (interface{ ExitStatus() int })(nil); errors.As(err, &exit) {
		return fmt.Errorf("it exited with %d", exit.ExitStatus())
	}
	return err
}

// Stop returns once the container has ended. It is killed after the grace period.
func (c *Client) Stop(ctx context.Context, id string, grace time.Duration) error {
	return c.service.StopContainer(ctx, bare(id), int64(grace.Round(time.Second)/time.Second))
}
