//go:build linux

package main

import (
	"context"
	"errors"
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

// plugin serves CSI and the kubelet's registration on one socket, and so needs no sidecar.
type plugin struct {
	csi.UnimplementedNodeServer
	registration.UnimplementedRegistrationServer
	driver, node string
}

func servePlugins(ctx context.Context, node string, drivers []string) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, driver := range drivers {
		group.Go(func() error { return (&plugin{driver: driver, node: node}).serve(ctx) })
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

func (p *plugin) NotifyRegistrationStatus(_ context.Context, s *registration.RegistrationStatus) (*registration.RegistrationStatusResponse, error) {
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

func (p *plugin) NodePublishVolume(_ context.Context, request *csi.NodePublishVolumeRequest) (*csi.NodePublishVolumeResponse, error) {
	source, target := storage.Dir(provider.StoragePath, request.VolumeId, p.node), request.TargetPath
	sourceInfo, err := os.Stat(source)
	if err != nil {
		return nil, status.Errorf(codes.FailedPrecondition, "%s is not attached to %s: %v", request.VolumeId, p.node, err)
	}
	if targetInfo, err := os.Stat(target); err == nil && os.SameFile(sourceInfo, targetInfo) {
		return &csi.NodePublishVolumeResponse{}, nil
	}
	if err := os.MkdirAll(target, 0o755); err != nil {
		return nil, status.Error(codes.Internal, err.Error())
	}
	if err := unix.Mount(source, target, "", unix.MS_BIND, ""); err != nil {
		return nil, status.Errorf(codes.Internal, "mounting %s: %v", target, err)
	}
	return &csi.NodePublishVolumeResponse{}, nil
}

func (p *plugin) NodeUnpublishVolume(_ context.Context, request *csi.NodeUnpublishVolumeRequest) (*csi.NodeUnpublishVolumeResponse, error) {
	// After a reboot the directory is there with nothing mounted on it, which is EINVAL.
	err := unix.Unmount(request.TargetPath, 0)
	if err == nil || errors.Is(err, unix.EINVAL) {
		err = os.Remove(request.TargetPath)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, status.Errorf(codes.Internal, "unmounting %s: %v", request.TargetPath, err)
	}
	return &csi.NodeUnpublishVolumeResponse{}, nil
}
