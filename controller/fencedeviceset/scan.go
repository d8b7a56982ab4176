package fencedeviceset

import (
	"context"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/unmoor-io/unmoor/internal/bmc"
	"github.com/unmoor-io/unmoor/internal/bmc/pool"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// This file asks each address what is behind it.

const (
	scansAtOnce = 16
	// shortestPause is the least time between two scans of an address, however many nodes join.
	shortestPause = 10 * time.Second
	bmcTimeout    = 20 * time.Second
	listTimeout   = 2 * time.Minute
)

// target is one address of one set.
type target struct {
	set     string
	address bmc.Address
}

// scans is what the manager keeps of one set. It is guarded by the Controller's mutex.
type scans struct {
	// options are those that the addresses were asked with.
	options   v1alpha1.DeviceOptions
	byAddress map[bmc.Address]*scan
	// missing holds the nodes whose machines are being looked for, and missedAt is when the latest of them was first missed.
	missing  sets.Set[string]
	missedAt time.Time
}

type scan struct {
	// finding is nil until there is one.
	finding *finding
	// began is zero if the address is to be asked at once. queued is true from then until it has answered.
	began  time.Time
	queued bool
	// logins belongs to the one worker that has the address.
	logins bmc.Logins
}

// due says when to ask again. While a node is missing, the pauses start short, and double.
func (s *scan) due(nodeMissing bool, missedAt time.Time) time.Time {
	switch {
	case s.finding != nil && bmc.CauseOf(s.finding.err) == bmc.Unauthorized:
		return s.began.Add(bmc.RefusalPause)
	case nodeMissing:
		return s.began.Add(min(max(s.began.Sub(missedAt), shortestPause), pool.ListInterval))
	default:
		return s.began.Add(pool.ListInterval)
	}
}

func (s *scans) askAgainAtOnce() {
	for _, each := range s.byAddress {
		each.began = time.Time{}
	}
}

// sync brings the addresses up to date with the set, and returns what is known of them.
func (s *scans) sync(v view) map[bmc.Address]finding {
	if options := v.set.Spec.DeviceOptions; !equality.Semantic.DeepEqual(options, s.options) {
		s.options = options
		s.askAgainAtOnce()
	}
	maps.DeleteFunc(s.byAddress, func(address bmc.Address, _ *scan) bool { return !v.isValid[address] })
	findings, devices := map[bmc.Address]finding{}, v.devicesAtBMCs()
	for _, address := range v.valid {
		if s.byAddress[address] == nil {
			s.byAddress[address] = &scan{}
		}
		each := s.byAddress[address]
		if device := devices[address]; each.finding == nil && device != nil && device.Ready() {
			// An earlier leader has found it.
			each.finding = &finding{machines: map[bmc.Address]bmc.Reading{address: {UUID: device.Status.UUID}}}
		}
		if each.finding != nil {
			findings[address] = *each.finding
		}
	}
	return findings
}

// queue starts the scans that are due, and returns the time until the next.
func (s *scans) queue(e *enrolment, start func(target)) time.Duration {
	next, devices := pool.ListInterval, e.devicesAtBMCs()
	missing := e.missingNodes()
	if !s.missing.IsSuperset(missing) {
		s.missedAt = time.Now()
	}
	s.missing = missing
	for _, address := range e.valid {
		each, device := s.byAddress[address], devices[address]
		// A BMC that has a device is checked through that.
		if checked := device != nil && !leadsElsewhere(device); checked || each.queued {
			continue
		}
		if left := time.Until(each.due(len(missing) > 0, s.missedAt)); left > 0 {
			next = min(next, left)
			continue
		}
		each.queued = true
		start(target{e.set.Name, address})
	}
	return next
}

// missingNodes names those for which another scan might find a machine.
func (e *enrolment) missingNodes() sets.Set[string] {
	missing := sets.New[string]()
	for _, node := range e.unmatchedNodes {
		if node.Reason != NodeNotReady {
			missing.Insert(node.Name)
		}
	}
	for _, device := range e.devices {
		if metav1.IsControlledBy(device, e.set) && leadsElsewhere(device) {
			missing.Insert(device.Spec.NodeName)
		}
	}
	return missing
}

// leadsElsewhere reports a device whose address is not, or is no longer, its node's machine.
func leadsElsewhere(device *v1alpha1.FenceDevice) bool {
	why := device.Readiness().Reason
	return why == string(bmc.IdentityMismatch) || why == string(bmc.MachineNotFound)
}

func (c *Controller) scan(ctx context.Context, t target) (time.Duration, error) {
	var each *scan
	var options v1alpha1.DeviceOptions
	c.withScans(t.set, func(s *scans) { each, options = s.byAddress[t.address], s.options })
	if each == nil {
		return 0, nil
	}
	loginEnded, allowed := c.pool.TryLogin(t.address, options.CredentialsSecretName)
	if !allowed {
		return wait.Jitter(time.Second, 1), nil
	}
	// A change of the Secret from here on clears this time again.
	c.withScans(t.set, func(s *scans) { each.began, options = time.Now(), s.options })
	credentials, err := c.store.LiveCredentials(ctx, options.CredentialsSecretName)
	if err != nil {
		loginEnded(bmc.Unreachable)
		return 0, err
	}
	var found finding
	config, err := pool.ConfigOf(t.address, options, credentials)
	if found.err = err; err == nil {
		config.Logins = &each.logins
		found.machines, found.err = c.machines(ctx, config)
	}
	loginEnded(bmc.CauseOf(found.err))
	c.withScans(t.set, func(*scans) {
		if found.err != nil && each.finding != nil {
			found.machines = each.finding.machines
		}
		each.finding, each.queued = &found, false
	})
	c.sets.Wake(t.set)
	return 0, nil
}

func (c *Controller) machines(ctx context.Context, config bmc.Config) (map[bmc.Address]bmc.Reading, error) {
	timeout := listTimeout
	if !config.Address.OnPlatform() {
		timeout = bmcTimeout
		for _, node := range c.store.CachedNodes() {
			config.UUIDs = append(config.UUIDs, node.SystemUUID)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return c.pool.Machines(ctx, config)
}
