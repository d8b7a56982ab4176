package bmc

import (
	"context"
	"time"
)

// RefusalPause is the wait after refused logins that keeps a wrong password from locking the account.
const RefusalPause = 3 * time.Minute

// strayPause is the wait before a retry, since a busy device sometimes refuses a good password.
const strayPause = time.Second

// Logins is what the sessions with one device have learnt of its password. It lets a stray refusal be tried again at once,
// and keeps a wrong password from being sent a third time in a row, which is when an iDRAC blocks its sender.
// After a second refusal each call costs at most one more, and spacing those out is up to the caller.
type Logins struct {
	of loginKey
	// refusals counts those since the last success.
	refusals int
	worked   bool
	// bySession is true if Redfish is to be tried with a session, and not with basic authentication.
	bySession bool
}

type loginKey struct {
	address            Address
	username, password string
}

// loginsOf starts afresh if what is known is about other credentials.
func loginsOf(c Config) *Logins {
	key := loginKey{c.Address, c.Username, c.Password}
	if c.Logins == nil {
		return &Logins{of: key}
	}
	if c.Logins.of != key {
		*c.Logins = Logins{of: key}
	}
	return c.Logins
}

// note records the outcome of a request that needs the password, and returns it.
func (l *Logins) note(err error) error {
	switch {
	case err == nil:
		l.refusals, l.worked = 0, true
	case CauseOf(err) == Unauthorized:
		l.refusals++
		l.worked = l.worked && l.refusals == 1
		if !l.worked {
			// A device whose basic authentication is off answers as it does to a wrong password.
			l.bySession = !l.bySession
		}
	}
	return err
}

// retrying repeats a read after a first refusal. A command is never repeated, since it may no longer be wanted.
func (l *Logins) retrying(ctx context.Context, read func() error) error {
	err := l.note(read())
	if CauseOf(err) != Unauthorized || l.refusals > 1 {
		return err
	}
	if l.worked && !pause(ctx, strayPause) {
		return noAnswer(ctx)
	}
	return l.note(read())
}
