package bmc

import (
	"context"
	"net/http"
	"regexp"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	configReadsAtOnce = 8
	// uptimeLag is more than the age of the statistics in Proxmox's list.
	uptimeLag = time.Minute
)

var proxmoxToken = regexp.MustCompile(`^[[:graph:]]+@[[:graph:]]+![[:graph:]]+=[[:graph:]]+$`)

// proxmox is one host of a Proxmox VE cluster.
type proxmox struct {
	*web
	authorization http.Header

	// The list has no UUIDs, so each takes a request. Those are remembered, since a guest gets another only by a restart.
	mu    sync.Mutex
	known map[string]knownVM
}

type knownVM struct {
	uuid string
	// started is zero if the VM was not running.
	started time.Time
}

// OpenProxmox sends no request.
func OpenProxmox(c Config) (Platform, error) {
	if !proxmoxToken.MatchString(c.Username + "=" + c.Password) {
		return nil, Fail(Unauthorized, "Proxmox needs an API token. "+
			"The user name is its ID, as in user@pve!name, and the password is its secret, with no space or line break.")
	}
	w, err := newWeb(c)
	if err != nil {
		return nil, err
	}
	authorization := http.Header{"Authorization": {"PVEAPIToken=" + c.Username + "=" + c.Password}}
	return &proxmox{web: w, authorization: authorization, known: map[string]knownVM{}}, nil
}

func (p *proxmox) Session(id string) Session { return p.session(id) }

func (p *proxmox) session(id string) *proxmoxSession {
	return &proxmoxSession{web: p.web, logins: &Logins{}, authorization: p.authorization, vmID: id}
}

func (p *proxmox) List(ctx context.Context) (map[string]Reading, error) {
	// A list stands in for routine reads, so it must fail where those would.
	if _, err := p.session("").onlineHosts(ctx); err != nil {
		return nil, err
	}
	vms, err := p.session("").listVMs(ctx)
	if err != nil {
		return nil, err
	}
	readings, listed := make([]Reading, len(vms)), time.Now()
	var reads errgroup.Group
	reads.SetLimit(configReadsAtOnce)
	for i, vm := range vms {
		reads.Go(func() (err error) {
			readings[i], err = p.readingOf(ctx, vm, listed)
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	machines := make(map[string]Reading, len(vms))
	for i, vm := range vms {
		machines[vm.VMID.String()] = readings[i]
	}
	return machines, nil
}

// readingOf fails only if the context has ended. One VM that cannot be read must not hide the others.
func (p *proxmox) readingOf(ctx context.Context, vm proxmoxVM, listed time.Time) (Reading, error) {
	id, power, started := vm.VMID.String(), OnIf(vm.Status == "running"), time.Time{}
	if power == On {
		started = listed.Add(-time.Duration(vm.Uptime) * time.Second)
	}
	p.mu.Lock()
	known, found := p.known[id]
	p.mu.Unlock()
	// Proxmox gives this status if it cannot reach the VM's host, and a request for that host would hang.
	hostLost := vm.Status == "unknown"
	if sameBoot := found && started.Sub(known.started).Abs() < uptimeLag; sameBoot || hostLost {
		return Reading{UUID: known.uuid, Power: power}, nil
	}
	var config struct{ SMBIOS1 string }
	if p.session(id).request(ctx, http.MethodGet, vm.path("config?current=1"), &config) != nil {
		// The UUID is of an earlier boot. It keeps the node's device, but must not stand in for a read.
		return Reading{UUID: known.uuid, Power: Unknown}, Explain(ctx, ctx.Err())
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.known[id] = knownVM{smbiosUUID(config.SMBIOS1), started}
	return Reading{UUID: p.known[id].uuid, Power: power}, nil
}
