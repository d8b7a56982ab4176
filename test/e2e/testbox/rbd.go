//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"golang.org/x/sys/unix"

	"github.com/unmoor-io/unmoor/test/cluster/await"
)

const (
	rbdConfigFile = "/ceph.conf"
	rbdMountPoint = "/rbd"
)

// With no cache a write returns only once Ceph has it, as with the kernel's client.
const rbdConfig = `[global]
mon_host = %s
mon_host_override = "%s"
auth_client_required = none
rbd_cache = false
keyring = /dev/null
run_dir = /
admin_socket = ""
log_file = ""
`

// rbdMounter mounts ext4 from an RBD image, through rbd-fuse and a loop device. It
// takes one volume at a time, so that no client's mount namespace holds another's file system.
type rbdMounter struct {
	node string

	mu sync.Mutex
	// target is where client's image is mounted, or empty.
	target string
	client *exec.Cmd
}

func (m *rbdMounter) mount(ctx context.Context, request *csi.NodePublishVolumeRequest) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.target == request.TargetPath {
		return nil
	}
	if m.target != "" {
		return fmt.Errorf("a volume is still mounted at %s", m.target)
	}
	config := fmt.Appendf(nil, rbdConfig, request.VolumeContext["monitors"], request.VolumeContext["first-monitor/"+m.node])
	if err := errors.Join(os.WriteFile(rbdConfigFile, config, 0o644), os.MkdirAll(rbdMountPoint, 0o755)); err != nil {
		return err
	}
	client := exec.Command("/usr/bin/rbd-fuse", rbdMountPoint, "-f", "-o", "big_writes",
		"-c", rbdConfigFile, "-p", request.VolumeContext["pool"], "-r", request.VolumeId)
	client.Stdout, client.Stderr = os.Stdout, os.Stderr
	// The last process to leave a mount namespace unmounts what is in it. If that were the
	// client in a power cut, it would wait for ever for itself to serve ext4's last writes.
	client.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	if err := client.Start(); err != nil {
		return err
	}
	image := filepath.Join(fmt.Sprintf("/proc/%d/root", client.Process.Pid), rbdMountPoint, request.VolumeId)
	err := await.Eventually(ctx, 30*time.Second, "rbd-fuse", func(context.Context) error {
		_, err := os.Stat(image)
		return err
	})
	if err == nil {
		err = mountFile(image, request.TargetPath)
	}
	if err != nil {
		kill(client)
		return err
	}
	m.target, m.client = request.TargetPath, client
	return nil
}

func (m *rbdMounter) unmounted(target string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.target == target {
		kill(m.client)
		m.target, m.client = "", nil
	}
}

func kill(cmd *exec.Cmd) {
	// It may have ended already, and its status says only that it was killed.
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
}

// mountFile uses a loop device that the kernel frees with the mount, however that ends.
func mountFile(path, target string) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	control, err := os.Open("/dev/loop-control")
	if err != nil {
		return err
	}
	defer control.Close()
	number, err := unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
	if err != nil {
		return fmt.Errorf("finding a free loop device: %w", err)
	}
	device, err := os.OpenFile(fmt.Sprint("/dev/loop", number), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer device.Close()
	// If another program has taken the device meanwhile, this fails and the kubelet asks again.
	config := unix.LoopConfig{Fd: uint32(file.Fd()), Info: unix.LoopInfo64{Flags: unix.LO_FLAGS_AUTOCLEAR}}
	if err := unix.IoctlLoopConfigure(int(device.Fd()), &config); err != nil {
		return fmt.Errorf("setting %s up: %w", device.Name(), err)
	}
	return unix.Mount(device.Name(), target, "ext4", 0, "errors=remount-ro")
}
