package nodehealth

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const probeTimeout = time.Second

// ProbePorts makes the probes that the tracker asks for until the context ends, and wakes the nodes whose decision an answer may change.
func ProbePorts(ctx context.Context, t *Tracker, wake func(node string)) {
	var probes sync.WaitGroup
	defer probes.Wait()
	wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) {
		for _, probe := range t.DueProbes(time.Now()) {
			probes.Go(func() {
				for _, node := range t.SeeProbe(probe, Dial(ctx, probe.Addresses), time.Now()) {
					wake(node)
				}
			})
		}
	}, ProbeTick)
}

// Nothing is sent over these connections, so the kubelet's certificate does not matter,
// and the post-quantum key exchange would only cost both sides time.
var courtesy = &tls.Config{InsecureSkipVerify: true, CurvePreferences: []tls.CurveID{tls.X25519, tls.CurveP256}}

// Dial tries all the addresses at once. Any answer shows that the host is up, so the best one counts.
func Dial(ctx context.Context, addresses []netip.AddrPort) Answer {
	answers := make(chan Answer, len(addresses))
	for _, address := range addresses {
		go dial(ctx, address, answers)
	}
	worstFirst := []Answer{NoAnswer, Inconclusive, Refused, Connected}
	best := NoAnswer
	for left := len(addresses); left > 0 && best != Connected; left-- {
		if answer := <-answers; slices.Index(worstFirst, answer) > slices.Index(worstFirst, best) {
			best = answer
		}
	}
	return best
}

func dial(ctx context.Context, address netip.AddrPort, answers chan<- Answer) {
	started := time.Now()
	conn, err := (&net.Dialer{Timeout: probeTimeout}).DialContext(ctx, "tcp", address.String())
	answers <- Classify(err, time.Since(started))
	if err != nil {
		return
	}
	// A kubelet logs an error for each connection that ends without a handshake.
	secure := tls.Client(conn, courtesy)
	_ = secure.SetDeadline(time.Now().Add(probeTimeout))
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
		// The dial took far longer than its timeout, so the manager's process was stalled, and may have missed the answer.
		return Inconclusive
	case errors.Is(err, syscall.EHOSTUNREACH), errors.Is(err, syscall.ENETUNREACH), errors.Is(err, syscall.EHOSTDOWN),
		errors.As(err, &timeout) && timeout.Timeout():
		return NoAnswer
	default:
		return Inconclusive
	}
}
