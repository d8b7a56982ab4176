package pool

import (
	"sync"
	"time"

	"github.com/unmoor-io/unmoor/internal/bmc"
)

// mostRefusals is in BMCs, each of which tries twice. Directories seldom lock an account before its fifth failure.
const mostRefusals = 2

// Accounts paces the routine logins to BMCs that share a Secret. They may all look the account up in one directory,
// which a wrong password would lock at once if each of them tried it.
type Accounts struct {
	mu       sync.Mutex
	bySecret map[string]*account
}

type account struct {
	worked bool
	// refusals counts those since the last success, and trying the logins that are under way.
	refusals, trying int
	refusedAt        time.Time
}

func (a *account) mayTry() bool {
	if a.refusals >= mostRefusals {
		return a.trying == 0 && time.Since(a.refusedAt) >= bmc.RefusalPause
	}
	return a.worked || a.trying+a.refusals < mostRefusals
}

// TryLogin reports whether a login may begin now. If so, ended must be called with the cause of its failure, or with "".
// A platform paces its own logins.
func (all *Accounts) TryLogin(address bmc.Address, secret string) (ended func(bmc.Cause), allowed bool) {
	if address.OnPlatform() {
		return func(bmc.Cause) {}, true
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.bySecret == nil {
		all.bySecret = map[string]*account{}
	}
	if all.bySecret[secret] == nil {
		all.bySecret[secret] = &account{}
	}
	a := all.bySecret[secret]
	if !a.mayTry() {
		return nil, false
	}
	a.trying++
	return func(cause bmc.Cause) {
		all.mu.Lock()
		defer all.mu.Unlock()
		switch a.trying--; cause {
		case "":
			a.worked, a.refusals = true, 0
		case bmc.Unauthorized:
			a.worked, a.refusals, a.refusedAt = false, a.refusals+1, time.Now()
		default:
		}
	}, true
}

// SecretChanged lets the new password be tried at once.
func (all *Accounts) SecretChanged(secret string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.bySecret, secret)
}
