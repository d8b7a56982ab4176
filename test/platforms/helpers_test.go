package platforms_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/unmoor-io/unmoor/internal/bmc"
	"github.com/unmoor-io/unmoor/internal/bmc/pool"
	"github.com/unmoor-io/unmoor/test/platforms"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// fails also checks that the error does not show the password, or a wrong one that is made from it.
func fails(t *testing.T, err error, cause bmc.Cause, saying string) {
	t.Helper()
	text := fmt.Sprintf("%v %#v", err, err)
	if bmc.CauseOf(err) != cause || !strings.Contains(text, saying) || strings.Contains(text, platforms.Password) {
		t.Errorf("got %q: %v; want %q, saying %q, without the password", bmc.CauseOf(err), err, cause, saying)
	}
}

// client reaches one platform as the manager does.
type client struct {
	t      *testing.T
	pool   pool.Pool
	config bmc.Config
}

func newClient(t *testing.T, endpoint string, caBundle []byte) *client {
	address, err := bmc.ParseEndpoint(endpoint)
	must(t, err)
	c := &client{t: t, config: bmc.Config{Address: address, Username: platforms.Username, Password: platforms.Password, CABundle: caBundle}}
	t.Cleanup(c.pool.Close)
	return c
}

func (c *client) open(id string) bmc.Session {
	config := c.config
	config.Address = config.Address.WithMachine(id)
	session, err := c.pool.Open(c.t.Context(), config)
	must(c.t, err)
	return session
}

func (c *client) list() (map[string]bmc.Reading, error) {
	machines, err := c.pool.Machines(c.t.Context(), c.config)
	byID := map[string]bmc.Reading{}
	for address, reading := range machines {
		// A set writes the address into a FenceDevice, from which it must read back.
		parsed, err := bmc.ParseAddress(address.String())
		must(c.t, err)
		byID[parsed.Machine()] = reading
	}
	return byID, err
}

// reads returns the error of a read that has the power.
func (c *client) reads(id string, want bmc.Power) error {
	c.t.Helper()
	reading, err := c.open(id).Read(c.t.Context())
	if reading.Power != want {
		c.t.Errorf("%s reads as %s, with the error %v; want %s", id, reading.Power, err, want)
	}
	return err
}

// readAtOnce returns the outcome of each read: its power, or the cause of its failure.
func (c *client) readAtOnce(ids ...string) []string {
	outcomes, sessions := make([]string, len(ids)), make([]bmc.Session, len(ids))
	for i, id := range ids {
		sessions[i] = c.open(id)
	}
	var reads sync.WaitGroup
	for i, session := range sessions {
		reads.Go(func() {
			reading, err := session.Read(c.t.Context())
			if outcomes[i] = string(reading.Power); err != nil {
				outcomes[i] = string(bmc.CauseOf(err))
			}
		})
	}
	reads.Wait()
	return outcomes
}

// switchesOffAndOn takes a running machine through a fence.
func (c *client) switchesOffAndOn(id string, onChange func(string, func(platforms.State))) {
	c.t.Helper()
	changes := make(chan platforms.State, 10)
	onChange(id, func(state platforms.State) { changes <- state })
	ctx, session := c.t.Context(), c.open(id)
	must(c.t, c.reads(id, bmc.On))
	must(c.t, session.Check(ctx))
	same(c.t, "changes by a check", len(changes), 0)
	must(c.t, session.PowerOff(ctx))
	must(c.t, c.reads(id, bmc.Off))
	must(c.t, session.PowerOn(ctx))
	must(c.t, c.reads(id, bmc.On))
	if len(changes) != 2 || <-changes != platforms.Stopped || <-changes != platforms.Running {
		c.t.Error("the simulator did not report one stop and one start")
	}
}
