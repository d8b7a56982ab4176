package cri_test

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/unmoor-io/unmoor/internal/cri"
)

type runtime struct {
	runtimeapi.UnimplementedRuntimeServiceServer
}

func (runtime) Version(context.Context, *runtimeapi.VersionRequest) (*runtimeapi.VersionResponse, error) {
	return &runtimeapi.VersionResponse{}, nil
}

func serve(t *testing.T, root, socket string) {
	t.Helper()
	path := filepath.Join(root, socket)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("unix", path)
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer()
	runtimeapi.RegisterRuntimeServiceServer(server, runtime{})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
}

func TestSockets(t *testing.T) {
	const plain = "/run/containerd/containerd.sock"
	for _, own := range []string{
		"/run/k3s/containerd/containerd.sock",
		"/run/k0s/containerd.sock",
		"/var/snap/microk8s/common/run/containerd.sock",
	} {
		root := t.TempDir()
		if _, err := cri.Connect(t.Context(), root, cri.UsualSockets); err == nil || !strings.Contains(err.Error(), " "+own+": no such file") {
			t.Errorf("with no runtime, the error does not list %s: %v", own, err)
		}
		serve(t, root, plain)
		serve(t, root, own)
		if client, err := cri.Connect(t.Context(), root, cri.UsualSockets); err != nil || client.Socket != own {
			t.Errorf("beside a plain containerd, %s was not chosen: %+v, %v", own, client, err)
		}
	}
}
