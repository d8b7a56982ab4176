package controlplane

import (
	"io"
	"net/netip"
	"os/exec"

	"github.com/unmoor-io/unmoor/test/cluster/binaries"
)

// LogsVariable names the environment variable that gives a directory in which
// the programs' logs are kept after Stop.
const LogsVariable = "UNMOOR_TEST_LOGS"

// Options configure a control plane. The zero value is one on loopback with
// Kubernetes' own defaults.
type Options struct {
	// Address is where the API server listens: 127.0.0.1 unless set. etcd always
	// stays on loopback.
	Address netip.Addr

	// NoControllers leaves out the controller manager and the scheduler.
	NoControllers bool

	// Flags are added to a program's command line, and override its other flags.
	Flags map[binaries.Program][]string

	// Command makes the command that runs a program: exec.Command unless set. It
	// can put the program in a network namespace.
	Command func(path string, args ...string) *exec.Cmd

	// Progress receives news of a download or a build: standard error unless set.
	Progress io.Writer
}
