//go:build linux

package namespaces

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/unmoor-io/unmoor/test/cluster/binaries"
	"github.com/unmoor-io/unmoor/test/cluster/process"
)

// cgroupsVariable tells the isolated copy that it is one, and where its cgroups are.
const cgroupsVariable = "UNMOOR_ISOLATED_CGROUPS"

// Isolate must come first in a program that calls Start. It runs the program again
// in new network, process and mount namespaces, and returns nil only in that copy.
// The original waits, removes the copy's cgroups and temporary files, and exits
// with the copy's status.
//
// So the cluster has no route out, and the kernel ends all of it with the copy,
// however that ends. Whatever needs the network has to happen before.
func Isolate() error {
	if os.Getenv(cgroupsVariable) != "" {
		return nil
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	status, err := supervise(ctx)
	stop()
	if err == nil {
		os.Exit(status)
	}
	return err
}

func supervise(ctx context.Context) (status int, err error) {
	if err := checkPrerequisites(); err != nil {
		return 0, err
	}
	if _, err := binaries.FindKubelet(ctx, os.Stderr); err != nil {
		return 0, err
	}
	if _, err := binaries.Find(ctx, os.Stderr); err != nil {
		return 0, err
	}
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	own, err := ownCgroups()
	if err != nil {
		return 0, err
	}
	if err := own.vacate(); err != nil {
		return 0, err
	}

	dir, removeDir, err := process.TempDir("unmoor-e2e-")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, removeDir()) }()
	root := own.child(filepath.Base(dir))
	removeCgroups, err := root.removeFinally()
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, removeCgroups()) }()
	if err := root.create(); err != nil {
		return 0, err
	}
	if err := root.delegate(); err != nil {
		return 0, err
	}

	// tini reaps orphans: one zombie from a node would keep that node from ever ending.
	cmd := exec.CommandContext(ctx, "unshare", append([]string{
		"--net", "--pid", "--mount-proc", "--fork", "--kill-child", "tini", "--", self,
	}, os.Args[1:]...)...)
	cmd.Env = append(os.Environ(), "TMPDIR="+dir, cgroupsVariable+"="+strings.Join(root, string(filepath.ListSeparator)))
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	// The signal follows the death of the thread that forked, not of the process.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	err = cmd.Run()
	switch {
	case ctx.Err() != nil:
		return 0, context.Cause(ctx)
	case cmd.ProcessState != nil && cmd.ProcessState.Exited():
		return cmd.ProcessState.ExitCode(), nil
	default:
		return 0, fmt.Errorf("running in new namespaces: %w", err)
	}
}

// cniDirs are where Debian, Fedora and the plugins' own releases put them.
var cniDirs = []string{"/usr/lib/cni", "/usr/libexec/cni", "/opt/cni/bin"}

func findCNI() (string, bool) {
	for _, dir := range cniDirs {
		if _, err := os.Stat(filepath.Join(dir, "ptp")); err == nil {
			return dir, true
		}
	}
	return "", false
}

func checkPrerequisites() error {
	var missing []string
	for _, program := range []string{"containerd", "ctr", "runc", "ip", "nft", "nsenter", "unshare", "tini"} {
		if _, err := exec.LookPath(program); err != nil {
			missing = append(missing, program)
		}
	}
	if _, found := findCNI(); !found {
		missing = append(missing, "the CNI plugins")
	}
	if _, err := os.Stat("/dev/fuse"); err != nil {
		return fmt.Errorf("the nodes' watchdogs need FUSE: %w", err)
	}
	if os.Geteuid() != 0 {
		return errors.New(`real nodes need root: run this with sudo env "PATH=$PATH"`)
	}
	if len(missing) > 0 {
		return fmt.Errorf("real nodes need %s: on Debian or Ubuntu, run scripts/e2e-prerequisites.sh", strings.Join(missing, ", "))
	}
	if out, err := exec.Command("unshare", "--net", "--pid", "--mount-proc", "--cgroup", "--fork", "true").CombinedOutput(); err != nil {
		return fmt.Errorf("real nodes need to make namespaces: use a virtual machine or a privileged container (%w: %s)",
			err, strings.TrimSpace(string(out)))
	}
	return nil
}
