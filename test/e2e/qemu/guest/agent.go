//go:build linux

package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/unmoor-io/unmoor/controller/selffence/quorum"
	"github.com/unmoor-io/unmoor/internal/watchdog"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const (
	nodeName    = "guest"
	failureFile = "/var/lib/unmoor/watchdog-failure.json"
)

// revokeAgent runs `unmoor watchdog`, has it arm, and revokes its lease.
func revokeAgent(forTest bool) {
	loadModule("i6300esb", "")
	raiseLoopback()
	api := serveAPI()
	terms := v1alpha1.LeaseTerms{Voters: []v1alpha1.Voter{startVoter(api, "a"), startVoter(api, "b"), startVoter(api, "c")}}
	terms.SelfFenceTimeout.Duration = 15 * time.Second

	agent := exec.Command("/unmoor", "watchdog", "--node-ip=127.0.0.1", "--host-root=/", "--allow-unreliable", "--reboot")
	agent.Env, agent.Stdout, agent.Stderr = []string{"NODE_NAME=" + nodeName, "KUBECONFIG=" + api.kubeconfig}, os.Stdout, os.Stderr
	api.edit(func(w *v1alpha1.NodeWatchdog) { w.Spec.LeaseTerms = terms })
	must(agent.Start())
	go func() { must(fmt.Errorf("the agent has ended: %q", fmt.Sprint(agent.Wait()))) }()

	status := api.await(func(s v1alpha1.NodeWatchdogStatus) bool { return s.State == v1alpha1.WatchdogDisarmed })
	report("the hardware is %q", status.Hardware)
	if h := status.Hardware; !strings.HasPrefix(h.Model, "QEMU") || h.Firmware == "" || h.Driver != "i6300ESB timer" {
		must(errors.New("that is not this machine's"))
	}
	// Whoever opens the device sets its timeout.
	if got := read("/sys/class/watchdog/watchdog0/timeout"); got != "30" {
		must(fmt.Errorf("a device that is not needed has the timeout %s", got))
	}

	api.edit(func(w *v1alpha1.NodeWatchdog) { w.Spec.Needed, w.Spec.Testing = true, forTest })
	key := api.await(func(s v1alpha1.NodeWatchdogStatus) bool { return s.Lease != nil }).Lease.Key
	wantState("watchdog0", "active")
	api.edit(func(w *v1alpha1.NodeWatchdog) { w.Spec.Revocation = &v1alpha1.Revocation{Lease: key} })

	api.await(func(s v1alpha1.NodeWatchdogStatus) bool {
		kept, _ := os.ReadFile(failureFile)
		return s.Failure != nil && s.Failure.Lease == key && strings.Contains(string(kept), string(key))
	})
	report("failure on record")
	api.edit(func(w *v1alpha1.NodeWatchdog) { w.Spec.Testing = false })
	api.await(func(s v1alpha1.NodeWatchdogStatus) bool { return s.State == v1alpha1.WatchdogUnable })
	time.Sleep(longEnough)
	wantState("watchdog0", "inactive")
}

func raiseLoopback() {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	must(err)
	request, err := unix.NewIfreq("lo")
	must(err)
	request.SetUint16(unix.IFF_UP)
	must(unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request))
}

// startVoter runs a real voter. This machine still runs, so the voter must not list its lease as expired.
func startVoter(api *apiServer, name string) v1alpha1.Voter {
	voter, err := quorum.NewVoter(rand.Reader)
	must(err)
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(err)
	go func() {
		for packet := make([]byte, quorum.PacketSize); ; {
			w := api.get()
			if expired := voter.Testify(name, []*v1alpha1.NodeWatchdog{w}, watchdog.Uptime()).Expired; len(expired) > 0 {
				must(fmt.Errorf("voter %s lists %v as expired", name, expired))
			}
			must(socket.SetReadDeadline(time.Now().Add(100 * time.Millisecond)))
			if n, from, err := socket.ReadFrom(packet); err == nil {
				if grant := voter.Answer(from.String(), packet[:n], watchdog.Uptime()); grant != nil {
					_, _ = socket.WriteTo(grant, from)
				}
			}
		}
	}()
	return v1alpha1.Voter{NodeName: name, Address: socket.LocalAddr().String(), Key: voter.Key}
}
