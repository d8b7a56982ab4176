package bmc_test

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/unmoor-io/unmoor/internal/bmc"
)

const (
	tokenID = "unmoor@pve!fence"

	resourcesPage   = "/cluster/resources?type=vm"
	clusterPage     = "/cluster/status"
	configPage      = "/nodes/a/qemu/101/config?current=1"
	statusPage      = "/nodes/a/qemu/101/status/current"
	permissionsPage = "/access/permissions?path=/vms/101"

	task     = "UPID:a:0000A1B2:0001C3D4:65F00000:qmstop:101:unmoor@pve!fence:"
	taskPage = "/nodes/a/tasks/UPID:a:0000A1B2:0001C3D4:65F00000:qmstop:101:unmoor@pve%21fence:/status"
)

// pages maps a path to the JSON of its data, to an HTTP status, or to a list of those for one request after another.
type pages map[string]any

// proxmoxCluster has the hosts a and b, and VM 101 running on a. Its tasks change nothing, as when they fail on a lock.
type proxmoxCluster struct {
	config   bmc.Config
	mu       sync.Mutex
	pages    pages
	requests []string
	hanging  bool
}

func listed(kind, host, status string) string {
	return fmt.Sprintf(`[{"vmid": 100, "type": "qemu", "node": "b", "status": "stopped", "name": "101"},
		{"vmid": 101, "type": %q, "node": %q, "status": %q}]`, kind, host, status)
}

func members(quorate, aOnline int) string {
	return fmt.Sprintf(`[{"type": "node", "name": "a", "online": %d}, {"type": "node", "name": "b", "online": 1},
		{"type": "cluster", "name": "lab", "quorate": %d}]`, aOnline, quorate)
}

func vmConfig(uuid string) string {
	return `{"memory": "2048", "smbios1": "base64=1,serial=dXVpZD0=,uuid=` + uuid + `"}`
}

func newProxmox(t *testing.T) *proxmoxCluster {
	p := &proxmoxCluster{pages: pages{
		resourcesPage: listed("qemu", "a", "running"), clusterPage: members(1, 1),
		configPage: vmConfig(machine), statusPage: `{"status": "running", "qmpstatus": "running"}`,
	}}
	host, caBundle := serveTLS(t, nil, p.serve)
	p.config = bmc.Config{Address: address(t, "proxmox://"+host+"/101"), Username: tokenID, Password: password, CABundle: caBundle}
	return p
}

func (p *proxmoxCluster) serve(w http.ResponseWriter, r *http.Request) {
	path := strings.TrimPrefix(r.URL.RequestURI(), "/api2/json")
	p.mu.Lock()
	p.requests = append(p.requests, r.Method+" "+path)
	page, hanging := p.pages[path], p.hanging
	if series, ok := page.([]any); ok && len(series) > 0 {
		page, p.pages[path] = series[0], series[1:]
	}
	p.mu.Unlock()
	switch {
	case hanging:
		<-r.Context().Done()
	case r.Header.Get("Authorization") != "PVEAPIToken="+tokenID+"="+password:
		page = http.StatusUnauthorized
	case r.Method == http.MethodPost:
		page = strconv.Quote(task)
	}
	switch page := page.(type) {
	case string:
		fmt.Fprintf(w, `{"data": %s}`, page)
	case int:
		w.WriteHeader(page)
	default:
		w.WriteHeader(http.StatusInternalServerError)
	}
}

func (p *proxmoxCluster) set(changes pages) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for path, page := range changes {
		p.pages[path] = page
	}
}

func (p *proxmoxCluster) received(method string) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.requests), func(request string) bool { return !strings.HasPrefix(request, method) })
}

func TestProxmoxSaysOffOnlyOfAVMThatHasLostItsMemory(t *testing.T) {
	const stopped = `{"status": "stopped"}`
	for name, test := range map[string]struct {
		pages pages
		uuid  string
		power bmc.Power
	}{
		"stopped, listed as running": {pages{statusPage: stopped}, machine, bmc.Off},
		"running, listed as stopped": {pages{resourcesPage: listed("qemu", "a", "stopped")}, machine, bmc.On},
		"stopped on a lone host":     {pages{statusPage: stopped, clusterPage: `[{"type": "node", "name": "a", "online": 1}]`}, machine, bmc.Off},
		"stopped during a backup":    {pages{statusPage: `{"status": "stopped", "lock": "backup"}`}, machine, bmc.Off},
		"paused":                     {pages{statusPage: `{"status": "running", "qmpstatus": "paused"}`}, machine, bmc.On},
		"asleep":                     {pages{statusPage: `{"status": "running", "qmpstatus": "suspended"}`}, machine, bmc.On},
		"hibernated":                 {pages{statusPage: `{"status": "stopped", "lock": "suspended"}`}, machine, bmc.Unknown},
		"hibernated and unlocked":    {pages{statusPage: stopped, configPage: `{"vmstate": "local:vm-101-state"}`}, "", bmc.Unknown},
		"migrating":                  {pages{statusPage: `{"status": "stopped", "lock": "migrate"}`}, machine, bmc.Unknown},
		"no status":                  {pages{statusPage: `null`}, machine, bmc.Unknown},
		"listed as unknown":          {pages{statusPage: stopped, resourcesPage: listed("qemu", "a", "unknown")}, machine, bmc.Off},
		"the ID is another VM's":     {pages{configPage: vmConfig(otherMachine)}, otherMachine, bmc.On},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProxmox(t)
			s := open(t, p.config)
			wantReading(t, s, machine, bmc.On)
			p.set(test.pages)
			wantReading(t, s, test.uuid, test.power)
		})
	}
}

func TestProxmoxFailuresAreNamed(t *testing.T) {
	for name, test := range map[string]struct {
		pages pages
		cause bmc.Cause
		words string
	}{
		"no such VM":         {pages{resourcesPage: `[]`}, bmc.MachineNotFound, "no VM 101"},
		"a container":        {pages{resourcesPage: listed("lxc", "a", "stopped")}, bmc.MachineNotFound, "no VM 101"},
		"moved a while ago":  {pages{statusPage: 500}, bmc.DeviceError, "HTTP 500"},
		"host offline":       {pages{statusPage: `{"status": "stopped"}`, clusterPage: members(1, 0)}, bmc.Unreachable, `host "a"`},
		"host not answering": {pages{configPage: 595}, bmc.Unreachable, "unmoor confirm-off"},
		"no quorum":          {pages{statusPage: `{"status": "stopped"}`, clusterPage: members(0, 1)}, bmc.DeviceError, "no quorum"},
		"wrong secret":       {pages{resourcesPage: 401}, bmc.Unauthorized, "credentials"},
		"no Sys.Audit":       {pages{clusterPage: 403}, bmc.Unauthorized, "Sys.Audit"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProxmox(t)
			p.set(test.pages)
			wantNoReading(t, p.config, test.cause, test.words)
		})
	}
}

func TestProxmoxOutlastsAStrayRefusal(t *testing.T) {
	p := newProxmox(t)
	p.set(pages{resourcesPage: []any{401, listed("qemu", "a", "running")}})
	wantReading(t, open(t, p.config), machine, bmc.On)
}

func TestProxmoxCheckFailsOnlyForATokenThatIsShownToLackThePrivilege(t *testing.T) {
	for page, want := range map[any]string{
		`{"/vms/101": {"VM.Audit": 1, "VM.PowerMgmt": 0}}`: "",
		`{"/vms/101": {"VM.Audit": 1}}`:                    "VM.PowerMgmt",
		`{}`:                                               "",
		501:                                                "",
	} {
		p := newProxmox(t)
		p.set(pages{permissionsPage: page})
		wantCheck(t, p.config, want)
	}
}

func TestProxmoxNamesWhyATaskFailed(t *testing.T) {
	p := newProxmox(t)
	s := open(t, p.config)
	endsWith := func(exit string) {
		p.set(pages{taskPage: []any{`{"status": "running"}`, fmt.Sprintf(`{"status": "stopped", "exitstatus": %q}`, exit)}})
	}
	endsWith("VM is locked (backup)")
	wantFailure(t, s.PowerOff(t.Context()), bmc.DeviceError, `"VM is locked (backup)"`)
	for _, exit := range []string{"OK", "WARNINGS: 1"} {
		endsWith(exit)
		must(t, s.PowerOff(t.Context()))
	}
}

func TestProxmoxWantsAToken(t *testing.T) {
	c := newProxmox(t).config
	c.Username = "root@pam"
	wantNoReading(t, c, bmc.Unauthorized, "API token")
	c.Username, c.Password = tokenID, password+"\n"
	wantNoReading(t, c, bmc.Unauthorized, "line break")
}

func TestProxmoxFollowsTheVMAndBelievesNoTask(t *testing.T) {
	p := newProxmox(t)
	s := open(t, p.config)
	must(t, s.PowerOff(t.Context()))
	wantReading(t, s, machine, bmc.On)
	p.set(pages{
		resourcesPage:                        listed("qemu", "b", "running"),
		"/nodes/b/qemu/101/config?current=1": vmConfig(machine),
		"/nodes/b/qemu/101/status/current":   `{"status": "stopped"}`,
	})
	wantReading(t, s, machine, bmc.Off)
	must(t, s.PowerOn(t.Context()))
	p.set(pages{resourcesPage: `[]`})
	wantFailure(t, s.PowerOff(t.Context()), bmc.MachineNotFound, "no VM")
	want := []string{"POST /nodes/a/qemu/101/status/stop", "POST /nodes/b/qemu/101/status/start"}
	if got := p.received("POST"); !slices.Equal(got, want) {
		t.Errorf("the cluster received %v, want %v", got, want)
	}
}

func TestProxmoxCallsEndWithTheirContext(t *testing.T) {
	p := newProxmox(t)
	p.mu.Lock()
	p.hanging = true
	p.mu.Unlock()
	for _, call := range everyCall(open(t, p.config), p.config) {
		cancelOnceBusy(t, func() int { return len(p.received("")) }, call)
	}
}
