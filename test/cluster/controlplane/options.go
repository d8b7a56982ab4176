package controlplane

import (
	"net/netip"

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

	// LateScheduler leaves the scheduler out until StartScheduler, so that a test can bind the first pods itself.
	LateScheduler bool

	// Env is added to every program's environment.
	Env []string

	// Flags are added to a program's command line, and override its other flags.
	Flags map[binaries.Program][]string
}
