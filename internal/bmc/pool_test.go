package bmc_test

import (
	"context"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/unmoor-io/unmoor/internal/bmc"
	"github.com/unmoor-io/unmoor/internal/bmc/pool"
)

// twoHosts returns two endpoints of one Proxmox cluster, and what opens a session that tries them in that order.
func twoHosts(t *testing.T) (first, second *proxmoxCluster, openSession func() bmc.Session) {
	first, second = newProxmox(t), newProxmox(t)
	var connections pool.Pool
	t.Cleanup(connections.Close)
	return first, second, func() bmc.Session {
		s, err := connections.Open(t.Context(), first.config, second.config.Address.WithMachine(""))
		must(t, err)
		return s
	}
}

func TestTheNextEndpointStandsInForOneThatFails(t *testing.T) {
	for name, fail := range map[string]func(*testing.T, *proxmoxCluster){
		"dead": func(t *testing.T, p *proxmoxCluster) {
			host, _ := serveTLS(t, nil, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
			p.config.Address = address(t, "proxmox://"+host+"/101")
		},
		"hanging": func(_ *testing.T, p *proxmoxCluster) { p.hanging = true },
		"no quorum": func(_ *testing.T, p *proxmoxCluster) {
			p.set(pages{clusterPage: members(0, 1), statusPage: `{"status": "stopped"}`})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			first, second, openSession := twoHosts(t)
			fail(t, first)
			s := openSession()
			wantReading(t, s, machine, bmc.On)
			asked := len(first.received(""))
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
			defer cancel()
			must(t, s.PowerOff(ctx))
			wantReading(t, openSession(), machine, bmc.On)
			if got := first.received(""); len(got) != asked {
				t.Errorf("the failed endpoint was used again: %q", got[asked:])
			}
			if got := second.received("POST"); !slices.Equal(got, []string{"POST /nodes/a/qemu/101/status/stop"}) {
				t.Errorf("the endpoint that answered got the commands %q", got)
			}
		})
	}
}

func TestAnAnswerThatHoldsForAllEndpointsIsFinal(t *testing.T) {
	for words, c := range map[string]struct {
		pages pages
		cause bmc.Cause
	}{
		"credentials":       {pages{resourcesPage: http.StatusUnauthorized}, bmc.Unauthorized},
		"no VM 101":         {pages{resourcesPage: "[]"}, bmc.MachineNotFound},
		"cannot reach host": {pages{clusterPage: members(1, 0)}, bmc.Unreachable},
	} {
		first, second, openSession := twoHosts(t)
		first.set(c.pages)
		_, err := openSession().Read(t.Context())
		wantFailure(t, err, c.cause, words)
		if got := second.received(""); len(got) > 0 {
			t.Errorf("after %q the next endpoint got %q", err, got)
		}
	}
}

func TestNoEndpointWithQuorumIsNoProof(t *testing.T) {
	first, second, openSession := twoHosts(t)
	first.set(pages{clusterPage: members(0, 1), statusPage: `{"status": "stopped"}`})
	second.set(pages{resourcesPage: http.StatusInternalServerError})
	reading, err := openSession().Read(t.Context())
	if wantFailure(t, err, bmc.DeviceError, "no quorum"); reading.Power != bmc.Unknown {
		t.Errorf("read %s", reading.Power)
	}
}

func TestAListStandsInOnlyForAMachineThatIsOn(t *testing.T) {
	p := newProxmox(t)
	var connections pool.Pool
	t.Cleanup(connections.Close)
	for _, step := range []struct {
		list any
		want bool
	}{
		{listed("qemu", "a", "running"), true},
		{http.StatusInternalServerError, false},
		{listed("qemu", "a", "running"), true},
		{listed("qemu", "a", "stopped"), false},
	} {
		p.set(pages{resourcesPage: step.list})
		_, listErr := connections.Machines(t.Context(), p.config)
		s, err := connections.Open(t.Context(), p.config)
		must(t, err)
		if reading, found := s.(*pool.Session).ListedOn(); found != step.want {
			t.Errorf("after the list %v (%v): got %+v, %t", step.list, listErr, reading, found)
		}
	}
}
