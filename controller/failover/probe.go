package failover

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/unmoor-io/unmoor/controller/policy"
	"github.com/unmoor-io/unmoor/types"
)

const probeTimeout = time.Second

// probePorts makes the probes that the tracker asks for, until the context ends.
func (c *Controller) probePorts(ctx context.Context) {
	var probes sync.WaitGroup
	defer probes.Wait()
	// Nothing is sent over these connections, so the kubelet's certificate does not matter,
	// and the post-quantum key exchange would only cost both sides time.
	courtesy := &tls.Config{InsecureSkipVerify: true, CurvePreferences: []tls.CurveID{tls.X25519, tls.CurveP256}}
	ticker := time.NewTicker(ProbeTick)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		for _, probe := range c.tracker.DueProbes(time.Now(), c.hasSelectedPod) {
			probes.Go(func() { c.probe(ctx, probe, courtesy) })
		}
	}
}

func (c *Controller) hasSelectedPod(node string) bool {
	cfg := c.settings()
	return slices.ContainsFunc(c.store.CachedPodsOn(node), func(pod types.Workload) bool {
		return pod.Live() && !policy.Select(pod, cfg).Objects()
	})
}

func (c *Controller) probe(ctx context.Context, probe Probe, courtesy *tls.Config) {
	conn, err := (&net.Dialer{Timeout: probeTimeout}).DialContext(ctx, "tcp", probe.Address.String())
	now := time.Now()
	for _, node := range c.tracker.SeeProbe(probe, Classify(err, now.Sub(probe.Started)), now) {
		c.Wake(node)
	}
	if err != nil {
		return
	}
	// A kubelet logs an error for each connection that ends without a handshake.
	secure := tls.Client(conn, courtesy)
	_ = secure.SetDeadline(now.Add(probeTimeout))
	_ = secure.HandshakeContext(ctx)
	_ = secure.Close()
}

// Classify says what the outcome of a dial that took so long shows.
func Classify(err error, took time.Duration) Answer {
	var timeout net.Error
	switch {
	case err == nil:
		return Connected
	case errors.Is(err, syscall.ECONNREFUSED), errors.Is(err, syscall.ECONNRESET):
		return Refused
	case took > 2*probeTimeout:
		// The manager itself stood still, and may have missed the answer.
		return Inconclusive
	case errors.Is(err, syscall.EHOSTUNREACH), errors.Is(err, syscall.ENETUNREACH), errors.Is(err, syscall.EHOSTDOWN),
		errors.As(err, &timeout) && timeout.Timeout():
		return NoAnswer
	default:
		return Inconclusive
	}
}
