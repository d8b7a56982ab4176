package fencedevice

import (
	"context"
	"time"

	"github.com/unmoor-io/unmoor/internal/bmc"
	"github.com/unmoor-io/unmoor/internal/bmc/pool"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// deviceTimeout covers a slow device's login and its answer.
const deviceTimeout = 20 * time.Second

// connection keeps a session between the questions of an outage.
type connection struct {
	session bmc.Session
	logins  bmc.Logins
	// credentials are the last that the Secret had, or nil.
	credentials *cluster.Credentials
}

func (c *connection) close() {
	if c.session != nil {
		c.session.Close()
		c.session = nil
	}
}

// question says what to ask, and how.
type question struct {
	object *v1alpha1.FenceDevice
	// node is nil if there is none.
	node *cluster.Node
	// listWillDo is true if nothing suggests that the machine has stopped, so that its platform's last list may answer for it.
	listWillDo bool
}

// read asks the device. Its error is the API server's, which says nothing of the device.
func (c *Controller) read(term context.Context, conn *connection, q question) (answer, error) {
	address, err := bmc.ParseAddress(q.object.Spec.Address)
	if err != nil {
		return answer{fault: deviceFault(err)}, nil
	}
	a := answer{address: address.String()}
	ctx, cancel := context.WithTimeout(term, deviceTimeout)
	defer cancel()
	if conn.session == nil {
		credentials, readErr := c.store.LiveCredentials(ctx, q.object.Spec.CredentialsSecretName)
		if readErr != nil {
			return a, readErr
		}
		if credentials == nil && q.object.DeletionTimestamp != nil {
			// The two are often deleted together, and the machine may still have to be powered on.
			credentials = conn.credentials
		}
		err = conn.open(ctx, c.pool, address, q, credentials)
	}
	if err == nil {
		a.Reading, err = conn.read(ctx, q.listWillDo)
	}
	if err != nil {
		conn.close()
		a.Reading, a.fault = bmc.Reading{}, deviceFault(err)
	}
	return a, term.Err()
}

func (c *connection) open(
	ctx context.Context, connections *pool.Pool, address bmc.Address, q question, credentials *cluster.Credentials,
) error {
	config, err := pool.ConfigOf(address, q.object.Spec.DeviceOptions, credentials)
	if err != nil {
		return err
	}
	c.credentials, config.Logins = credentials, &c.logins
	if q.node != nil {
		config.UUIDs = []string{q.node.SystemUUID}
	}
	var fallbacks []bmc.Address
	for _, text := range q.object.Spec.FallbackAddresses {
		fallback, err := bmc.ParseEndpoint(text)
		if err != nil {
			return bmc.Fail(bmc.InvalidAddress, "One of fallbackAddresses cannot be read. %v", err)
		}
		if !address.HasFallback(fallback) {
			return bmc.Fail(bmc.InvalidAddress, "Only proxmox:// and vsphere:// take fallbackAddresses, and those must have the same scheme.")
		}
		fallbacks = append(fallbacks, fallback)
	}
	c.session, err = connections.Open(ctx, config, fallbacks...)
	return err
}

func (c *connection) read(ctx context.Context, listWillDo bool) (bmc.Reading, error) {
	if shared, onPlatform := c.session.(*pool.Session); onPlatform && listWillDo {
		if reading, found := shared.ListedOn(); found {
			return reading, nil
		}
	}
	return c.session.Read(ctx)
}

// mayAudit is false while the device's platform has had its share of audits.
func (c *connection) mayAudit() bool {
	shared, onPlatform := c.session.(*pool.Session)
	return !onPlatform || shared.MayCheck()
}

// audit asks whether a command to power off would be refused. It follows a read that has said On.
func (c *connection) audit(ctx context.Context) fault {
	ctx, cancel := context.WithTimeout(ctx, deviceTimeout)
	defer cancel()
	if err := c.session.Check(ctx); err != nil {
		return deviceFault(err)
	}
	return fault{}
}

func deviceFault(err error) fault { return fault{string(bmc.CauseOf(err)), err.Error()} }
