package failover_test

import (
	"context"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/unmoor-io/unmoor/controller/failover"
)

var errTimeout = &net.OpError{Op: "dial", Net: "tcp", Err: os.ErrDeadlineExceeded}

func dialError(errno syscall.Errno) error {
	return &net.OpError{Op: "dial", Net: "tcp", Err: os.NewSyscallError("connect", errno)}
}

func TestClassify(t *testing.T) {
	const stall = 3 * time.Second
	for name, c := range map[string]struct {
		err  error
		took time.Duration
		want failover.Answer
	}{
		"connected":               {nil, 0, failover.Connected},
		"refused":                 {dialError(syscall.ECONNREFUSED), 0, failover.Refused},
		"reset":                   {dialError(syscall.ECONNRESET), 0, failover.Refused},
		"timed out":               {errTimeout, dialTimeout, failover.NoAnswer},
		"no route to host":        {dialError(syscall.EHOSTUNREACH), 0, failover.NoAnswer},
		"no route to its network": {dialError(syscall.ENETUNREACH), 0, failover.NoAnswer},
		"host is down":            {dialError(syscall.EHOSTDOWN), 0, failover.NoAnswer},
		"out of files":            {dialError(syscall.EMFILE), 0, failover.Inconclusive},
		"out of ports":            {dialError(syscall.EADDRNOTAVAIL), 0, failover.Inconclusive},
		"forbidden here":          {dialError(syscall.EPERM), 0, failover.Inconclusive},
		"cancelled":               {&net.OpError{Op: "dial", Err: context.Canceled}, 0, failover.Inconclusive},
		"timed out in a stall":    {errTimeout, stall, failover.Inconclusive},
		"refused in a stall":      {dialError(syscall.ECONNREFUSED), stall, failover.Refused},
	} {
		same(t, name, c.want, failover.Classify(c.err, c.took))
	}
}
