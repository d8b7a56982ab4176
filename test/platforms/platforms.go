// Package platforms runs other people's simulators of vCenter and EC2: govmomi's vcsim, and moto.
package platforms

import (
	"maps"
	"sync"
)

// The credentials that the simulators are used with. Only vcsim checks them.
const (
	Username = "unmoor"
	Password = "marker-7be2-password"
)

// State is what a machine has been switched to.
type State string

// The states.
const (
	Running    State = "running"
	Stopped    State = "stopped"
	Suspended  State = "suspended"
	Terminated State = "terminated"
)

// observer counts a simulator's requests, and passes on its machines' changes.
type observer struct {
	mu       sync.Mutex
	requests map[string]int
	onChange map[string]func(State)
}

// Requests returns how often each operation has been asked for. What this package does itself is left out.
func (o *observer) Requests() map[string]int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return maps.Clone(o.requests)
}

// RequestCount returns the sum of Requests.
func (o *observer) RequestCount() (sum int) {
	for _, count := range o.Requests() {
		sum += count
	}
	return sum
}

// OnChange sets what is called when the machine is switched, by anyone. No client sees the new state until the call has
// returned, so it must not use the simulator.
func (o *observer) OnChange(id string, changed func(State)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.onChange == nil {
		o.onChange = map[string]func(State){}
	}
	o.onChange[id] = changed
}

func (o *observer) count(operation string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.requests == nil {
		o.requests = map[string]int{}
	}
	o.requests[operation]++
}

func (o *observer) changed(id string, state State) {
	o.mu.Lock()
	changed := o.onChange[id]
	o.mu.Unlock()
	if changed != nil {
		changed(state)
	}
}
