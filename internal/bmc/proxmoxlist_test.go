package bmc_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/unmoor-io/unmoor/internal/bmc"
)

func TestProxmoxListAsksForAUUIDOncePerBoot(t *testing.T) {
	p := newProxmox(t)
	platform, err := bmc.OpenProxmox(p.config)
	must(t, err)
	t.Cleanup(platform.Close)
	for _, step := range []struct {
		name, status string
		uptime       int
		config       any
		want         bmc.Reading
		configReads  int
	}{
		{"its host is lost from the start", "unknown", 0, vmConfig(machine), bmc.Reading{Power: bmc.Unknown}, 0},
		{"it cannot be read", "running", 9000, http.StatusInternalServerError, bmc.Reading{Power: bmc.Unknown}, 1},
		{"it can", "running", 9000, vmConfig(machine), bmc.Reading{UUID: machine, Power: bmc.On}, 1},
		{"it runs on", "running", 9010, vmConfig(otherMachine), bmc.Reading{UUID: machine, Power: bmc.On}, 0},
		{"its host is lost", "unknown", 0, vmConfig(otherMachine), bmc.Reading{UUID: machine, Power: bmc.Unknown}, 0},
		// The last boot's UUID must not pass for that of a machine that is running now.
		{"it has restarted, and cannot be read", "running", 5, http.StatusInternalServerError, bmc.Reading{UUID: machine, Power: bmc.Unknown}, 1},
		{"it can", "running", 5, vmConfig(otherMachine), bmc.Reading{UUID: otherMachine, Power: bmc.On}, 1},
		{"it has stopped", "stopped", 0, vmConfig(otherMachine), bmc.Reading{UUID: otherMachine, Power: bmc.Unknown}, 1},
		{"it stays so", "stopped", 0, vmConfig(otherMachine), bmc.Reading{UUID: otherMachine, Power: bmc.Unknown}, 0},
	} {
		p.set(pages{configPage: step.config, resourcesPage: fmt.Sprintf(`[{"vmid": 101, "type": "qemu", "node": "a", "status": %q, "uptime": %d},
			{"vmid": 102, "type": "qemu", "node": "a", "template": 1}, {"vmid": 103, "type": "lxc", "node": "a"}]`, step.status, step.uptime)})
		before := len(p.received("GET /nodes"))
		got, err := platform.List(t.Context())
		must(t, err)
		if diff := cmp.Diff(map[string]bmc.Reading{"101": step.want}, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", step.name, diff)
		}
		if reads := len(p.received("GET /nodes")) - before; reads != step.configReads {
			t.Errorf("%s: got %d requests to hosts, want %d", step.name, reads, step.configReads)
		}
	}
}

func TestProxmoxListFailsForATokenThatCouldNotRead(t *testing.T) {
	p := newProxmox(t)
	p.set(pages{clusterPage: http.StatusForbidden})
	platform, err := bmc.OpenProxmox(p.config)
	must(t, err)
	_, err = platform.List(t.Context())
	wantFailure(t, err, bmc.Unauthorized, "Sys.Audit")
}
