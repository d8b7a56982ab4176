//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"net"
	"os"
	"path/filepath"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"github.com/unmoor-io/unmoor/test/e2e/provider"
	"github.com/unmoor-io/unmoor/test/e2e/storage"
)

const registryDir = "/var/lib/kubelet/plugins_registry"

// mounter is the part of a plugin that depends on the storage.
type mounter interface {
	// mount may be repeated. The target directory exists.
	mount(ctx context.Context, request *csi.NodePublishVolumeRequest) error
	// unmounted releases whatever a mount at the target had needed.
	unmounted(target string)
}

// plugin serves CSI and the kubelet's registration on one socket, and so needs no sidecar.
type plugin struct {
	csi.UnimplementedNodeServer
	registration.UnimplementedRegistrationServer
	driver, node string
	mounter      mounter
}

func servePlugins(ctx context.Context, node string, drivers []string, mounter mounter) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, driver := range drivers {
		group.Go(func() error { return (&plugin{driver: driver, node: node, mounter: mounter}).serve(ctx) })
	}
	return group.Wait()
}

func (p *plugin) serve(ctx context.Context) error {
	path := filepath.Join(registryDir, p.driver+".sock")
	// A power cut leaves the old socket behind.
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	listener, err := net.Listen("unix", path)
	if err != nil {
		return err
	}
	server := grpc.NewServer()
	csi.RegisterNodeServer(server, p)
	registration.RegisterRegistrationServer(server, p)
	context.AfterFunc(ctx, server.Stop)
	return server.Serve(listener)
}

func (p *plugin) GetInfo(context.Context, *registration.InfoRequest) (*registration.PluginInfo, error) {
	return &registration.PluginInfo{Type: registration.CSIPlugin, Name: p.driver, SupportedVersions: []string{"1.0.0"}}, nil
}

func (p *plugin) NotifyRegistrationStatus(
	_ context.Context, s *registration.RegistrationStatus,
) (*registration.RegistrationStatusResponse, error) {
	if !s.PluginRegistered {
		log.Printf("the kubelet refused %s: %s", p.driver, s.Error)
	}
	return &registration.RegistrationStatusResponse{}, nil
}

func (p *plugin) NodeGetInfo(context.Context, *csi.NodeGetInfoRequest) (*csi.NodeGetInfoResponse, error) {
	return &csi.NodeGetInfoResponse{NodeId: p.node}, nil
}

func (p *plugin) NodeGetCapabilities(context.Context, *csi.NodeGetCapabilitiesRequest) (*csi.NodeGetCapabilitiesResponse, error) {
	return &csi.NodeGetCapabilitiesResponse{}, nil
}

func (p *plugin) NodePublishVolume(ctx context.Context, request *csi.NodePublishVolumeRequest) (*csi.NodePublishVolumeResponse, error) {
	err := os.MkdirAll(request.TargetPath, 0o755)
	if err == nil {
		err = p.mounter.mount(ctx, request)
	}
	if err != nil {
		return nil, status.Errorf(codes.Internal, "mounting %s: %v", request.TargetPath, err)
	}
	return &csi.NodePublishVolumeResponse{}, nil
}

func (p *plugin) NodeUnpublishVolume(_ context.Context, request *csi.NodeUnpublishVolumeRequest) (*csi.NodeUnpublishVolumeResponse, error) {
	// After a reboot the directory is there with nothing mounted on it, which is EINVAL.
	err := unix.Unmount(request.TargetPath, 0)
	if err == nil || errors.Is(err, unix.EINVAL) {
		p.mounter.unmounted(request.TargetPath)
		err = os.Remove(request.TargetPath)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, status.Errorf(codes.Internal, "unmounting %s: %v", request.TargetPath, err)
	}
	return &csi.NodeUnpublishVolumeResponse{}, nil
}

// journalMounter mounts the directory through which the node reaches a volume of the test storage.
type journalMounter struct{ node string }

func (m journalMounter) mount(_ context.Context, request *csi.NodePublishVolumeRequest) error {
	source := storage.Dir(provider.StoragePath, request.VolumeId, m.node)
	sourceInfo, err := os.Stat(source)
	if err != nil {
		return fmt.Errorf("%s is not attached to %s: %w", request.VolumeId, m.node, err)
	}
	if targetInfo, err := os.Stat(request.TargetPath); err == nil && os.SameFile(sourceInfo, targetInfo) {
		return nil
	}
	return unix.Mount(source, request.TargetPath, "", unix.MS_BIND, "")
}

func (journalMounter) unmounted(string) {}
