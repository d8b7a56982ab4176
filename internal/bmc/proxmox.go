package bmc

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	// statusProxmoxNoRoute is the answer of a Proxmox host that cannot pass a request on to another.
	statusProxmoxNoRoute = 595
	// taskPatience is longer than the 10 s for which a task waits for another one's lock.
	taskPatience = 12 * time.Second
	taskPoll     = 250 * time.Millisecond
)

// Under these locks a stopped VM's memory is on a disk or on another host, and can run again.
var memoryLocks = []string{"suspended", "suspending", "migrate", "rollback"}

type proxmoxSession struct {
	*web
	logins        *Logins
	authorization http.Header
	vmID          string
	// last is the VM as Read has just found it, or zero.
	last proxmoxVM
}

// proxmoxBool is written as a number by most versions.
type proxmoxBool bool

func (b *proxmoxBool) UnmarshalJSON(text []byte) error {
	*b = string(text) == "1" || string(text) == "true"
	return nil
}

// proxmoxVM is an entry of the cluster's resource list. Its host is current. The rest is cached, and so is never proof.
type proxmoxVM struct {
	VMID               json.Number
	Type, Node, Status string
	Template           proxmoxBool
	// Uptime is in seconds.
	Uptime int64
}

func (vm proxmoxVM) path(below string) string {
	return fmt.Sprintf("/nodes/%s/qemu/%s/%s", url.PathEscape(vm.Node), vm.VMID, below)
}

func (s *proxmoxSession) request(ctx context.Context, method, path string, into any) error {
	r, err := s.send(ctx, method, "/api2/json"+path, s.authorization, nil)
	if err != nil {
		return err
	}
	return Explain(ctx, json.Unmarshal(r.body, &struct{ Data any }{into}))
}

func (s *proxmoxSession) get(ctx context.Context, path string, into any) error {
	return s.logins.retrying(ctx, func() error { return s.request(ctx, http.MethodGet, path, into) })
}

// getFromHost reads what only the VM's own host can say.
func (s *proxmoxSession) getFromHost(ctx context.Context, vm proxmoxVM, below string, into any) error {
	err := s.get(ctx, vm.path(below), into)
	if httpStatus(err) == statusProxmoxNoRoute {
		return s.hostLost(vm)
	}
	return err
}

func (s *proxmoxSession) hostLost(vm proxmoxVM) error {
	return HostLost("Proxmox cannot reach host %s, where VM %s may still be running. Bring the host back, or let Proxmox HA "+
		"recover the VM. If you know that the host is off, use unmoor confirm-off.", s.quote(vm.Node), vm.VMID)
}

func (s *proxmoxSession) Read(ctx context.Context) (Reading, error) {
	unknown := Reading{Power: Unknown}
	vm, err := s.find(ctx)
	if s.last = vm; err != nil {
		return unknown, err
	}
	if online, err := s.onlineHosts(ctx); err != nil || !slices.Contains(online, vm.Node) {
		return unknown, cmp.Or(err, s.hostLost(vm))
	}
	var config struct{ SMBIOS1, VMState string }
	if err := s.getFromHost(ctx, vm, "config?current=1", &config); err != nil {
		return unknown, err
	}
	var live struct{ Status, Lock string }
	if err := s.getFromHost(ctx, vm, "status/current", &live); err != nil {
		return unknown, err
	}
	reading := Reading{UUID: smbiosUUID(config.SMBIOS1), Power: Unknown}
	switch {
	// Proxmox also reports a VM as running while it is paused, or suspended to RAM.
	case live.Status == "running":
		reading.Power = On
	case live.Status == "stopped" && config.VMState == "" && !slices.Contains(memoryLocks, live.Lock):
		reading.Power = Off
	}
	return reading, nil
}

func (s *proxmoxSession) listVMs(ctx context.Context) (vms []proxmoxVM, _ error) {
	err := s.get(ctx, "/cluster/resources?type=vm", &vms)
	return slices.DeleteFunc(vms, func(vm proxmoxVM) bool { return vm.Type != "qemu" || bool(vm.Template) }), err
}

func (s *proxmoxSession) find(ctx context.Context) (proxmoxVM, error) {
	vms, err := s.listVMs(ctx)
	if err != nil {
		return proxmoxVM{}, err
	}
	for _, vm := range vms {
		if vm.VMID.String() == s.vmID {
			return vm, nil
		}
	}
	return proxmoxVM{}, Fail(MachineNotFound, "Proxmox has no VM %s, or the token lacks VM.Audit on it.", s.vmID)
}

// onlineHosts fails unless the endpoint has quorum. A host that has been cut off still lists a VM as its own, and as stopped,
// after the others have started that VM elsewhere.
func (s *proxmoxSession) onlineHosts(ctx context.Context) (online []string, _ error) {
	var entries []struct {
		Type, Name      string
		Quorate, Online proxmoxBool
	}
	switch err := s.get(ctx, "/cluster/status", &entries); {
	case httpStatus(err) == http.StatusForbidden:
		return nil, Fail(Unauthorized, "The token lacks Sys.Audit on /, which it needs to see whether the cluster has quorum.")
	case err != nil:
		return nil, err
	}
	for _, entry := range entries {
		// A host that is in no cluster has no such entry.
		if entry.Type == "cluster" && !entry.Quorate {
			return nil, Fail(DeviceError, "The Proxmox host in the address has no quorum, so a VM may be running elsewhere. "+
				"Restore the quorum, or put a host that has it in the address.")
		}
		if entry.Type == "node" && entry.Online {
			online = append(online, entry.Name)
		}
	}
	return online, nil
}

func (s *proxmoxSession) Check(ctx context.Context) error {
	path := "/vms/" + s.vmID
	var privileges map[string]map[string]any
	answered := s.request(ctx, http.MethodGet, "/access/permissions?path="+path, &privileges) == nil && len(privileges[path]) > 0
	// A privilege's value says only whether it propagates.
	if _, granted := privileges[path]["VM.PowerMgmt"]; answered && !granted {
		return Fail(CannotPowerOff, "The token lacks VM.PowerMgmt on %s. Grant it to both the token and its user.", path)
	}
	return nil
}

func smbiosUUID(smbios1 string) string {
	for field := range strings.SplitSeq(smbios1, ",") {
		if uuid, ok := strings.CutPrefix(field, "uuid="); ok {
			return CleanUUID(uuid)
		}
	}
	return ""
}

// Close leaves the transport to the platform.
func (s *proxmoxSession) Close() {}

func (s *proxmoxSession) PowerOff(ctx context.Context) error { return s.command(ctx, "status/stop") }
func (s *proxmoxSession) PowerOn(ctx context.Context) error  { return s.command(ctx, "status/start") }

func (s *proxmoxSession) command(ctx context.Context, action string) error {
	// The caller has just checked that the command is still wanted, and another request would make that old.
	vm := s.last
	if s.last = (proxmoxVM{}); vm.Node == "" {
		var err error
		if vm, err = s.find(ctx); err != nil {
			return err
		}
	}
	var task string
	if err := s.logins.note(s.request(ctx, http.MethodPost, vm.path(action), &task)); err != nil {
		return err
	}
	return s.follow(ctx, vm.Node, task)
}

// follow fails only if it sees the task fail. A task that succeeds shows nothing, since only the VM's own state counts.
func (s *proxmoxSession) follow(ctx context.Context, host, task string) error {
	ctx, cancel := context.WithTimeout(ctx, taskPatience)
	defer cancel()
	path := fmt.Sprintf("/nodes/%s/tasks/%s/status", url.PathEscape(host), url.PathEscape(task))
	var state struct{ Status, ExitStatus string }
	for s.request(ctx, http.MethodGet, path, &state) == nil && state.Status == "running" {
		if !pause(ctx, taskPoll) {
			break
		}
	}
	if exit := state.ExitStatus; exit != "" && exit != "OK" && !strings.HasPrefix(exit, "WARNINGS") {
		return Fail(DeviceError, "Proxmox took the command, but its task failed: %s.", s.quote(exit))
	}
	return nil
}
