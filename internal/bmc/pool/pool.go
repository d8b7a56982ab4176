// Package pool opens sessions with devices of any protocol. All the machines of a platform share one connection to it, and one list.
package pool

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/unmoor-io/unmoor/internal/bmc"
	"github.com/unmoor-io/unmoor/internal/bmc/ec2"
	"github.com/unmoor-io/unmoor/internal/bmc/vsphere"
)

const (
	// ListInterval is how often a platform is to be listed. A list stands in for routine reads until the next is overdue.
	ListInterval = 3 * time.Minute
	listLifetime = ListInterval + time.Minute
	// idleTime is longer than any pause between a device's checks.
	idleTime = 15 * time.Minute

	// These spread the audits of a platform's machines, which take a request each.
	auditsPerSecond = 1
	auditBurst      = 25
)

// Pool is for any number of goroutines. Its zero value is ready for use.
type Pool struct {
	Accounts

	mu        sync.Mutex
	endpoints map[endpointKey]*endpoint
}

// endpointKey has all that a connection depends on, so that a changed Secret gets a new one.
type endpointKey struct {
	address                                 bmc.Address
	username, password, caBundle            string
	insecureSkipVerify, allowRSAKeyExchange bool
}

// endpoint is a connection to a platform. Its times and its list are guarded by the Pool's mutex.
type endpoint struct {
	bmc.Platform
	audits         *rate.Limiter
	usedAt, failed time.Time
	list           map[string]bmc.Reading
	listedAt       time.Time
}

func (p *Pool) endpoint(ctx context.Context, c bmc.Config, address bmc.Address) (*endpoint, error) {
	c.Address = address.WithMachine("")
	key := endpointKey{c.Address, c.Username, c.Password, string(c.CABundle), c.InsecureSkipVerify, c.AllowRSAKeyExchange}
	p.mu.Lock()
	defer p.mu.Unlock()
	for other, e := range p.endpoints {
		if other != key && time.Since(e.usedAt) > idleTime {
			delete(p.endpoints, other)
			go e.Close()
		}
	}
	if p.endpoints[key] == nil {
		platform, err := openPlatform(ctx, c)
		if err != nil {
			return nil, err
		}
		if p.endpoints == nil {
			p.endpoints = map[endpointKey]*endpoint{}
		}
		p.endpoints[key] = &endpoint{Platform: platform, audits: rate.NewLimiter(auditsPerSecond, auditBurst)}
	}
	p.endpoints[key].usedAt = time.Now()
	return p.endpoints[key], nil
}

func openPlatform(ctx context.Context, c bmc.Config) (bmc.Platform, error) {
	switch c.Address.Protocol() {
	case bmc.VSphere:
		return vsphere.Open(c), nil
	case bmc.AWS:
		return ec2.Open(ctx, c)
	default:
		return bmc.OpenProxmox(c)
	}
}

// Open is like bmc.Open. The fallbacks are other endpoints of the machine's platform.
func (p *Pool) Open(ctx context.Context, c bmc.Config, fallbacks ...bmc.Address) (bmc.Session, error) {
	if !c.Address.OnPlatform() {
		return bmc.Open(ctx, c)
	}
	s := &Session{pool: p, id: c.Address.Machine()}
	for _, address := range append([]bmc.Address{c.Address}, fallbacks...) {
		e, err := p.endpoint(ctx, c, address)
		if err != nil {
			return nil, err
		}
		s.endpoints = append(s.endpoints, e)
	}
	s.Session = s.endpoints[0].Session(s.id)
	return s, nil
}

// Machines returns what is behind the address of a BMC or of a platform's endpoint, by the machines' own addresses.
func (p *Pool) Machines(ctx context.Context, c bmc.Config) (map[bmc.Address]bmc.Reading, error) {
	if !c.Address.OnPlatform() {
		return readBMC(ctx, c)
	}
	e, err := p.endpoint(ctx, c, c.Address)
	if err != nil {
		return nil, err
	}
	list, err := e.List(ctx)
	p.mu.Lock()
	e.list, e.listedAt = list, time.Now()
	p.mu.Unlock()
	p.noteAnswer(e, err)
	machines := make(map[bmc.Address]bmc.Reading, len(list))
	for id, reading := range list {
		machines[c.Address.WithMachine(id)] = reading
	}
	return machines, err
}

func readBMC(ctx context.Context, c bmc.Config) (map[bmc.Address]bmc.Reading, error) {
	session, err := bmc.Open(ctx, c)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	reading, err := session.Read(ctx)
	if err != nil {
		return nil, err
	}
	return map[bmc.Address]bmc.Reading{c.Address: reading}, nil
}

func (p *Pool) noteAnswer(e *endpoint, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if e.usedAt, e.failed = time.Now(), (time.Time{}); bmc.IsEndpointFault(err) {
		e.failed = time.Now()
	}
}

// Close ends every connection. The Pool can be used again.
func (p *Pool) Close() {
	p.mu.Lock()
	endpoints := p.endpoints
	p.endpoints = nil
	p.mu.Unlock()
	var closing sync.WaitGroup
	for _, e := range endpoints {
		closing.Go(e.Close)
	}
	closing.Wait()
}
