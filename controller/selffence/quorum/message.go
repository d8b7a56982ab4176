// Package quorum is how an agent holds a lease from a majority of voters, and how a voter grants one. It does no I/O:
// callers bring the packets, and the time since their machine booted. docs/contributing/watchdog-protocol.md says why it is safe.
package quorum

import (
	"crypto/ecdh"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// Packet is a datagram to send.
type Packet struct {
	Address string
	Data    []byte
}

const keySize = 32

// message is a request for a grant, or the grant. A refusal is silence.
type message struct {
	Lease [keySize]byte
	// Voter is its place in the lease's list.
	Voter uint8
	// Sent is when the request was sent, by the asker's clock. It only grows, so it also tells a replay.
	Sent  time.Duration
	Grant bool
	// Release asks the voter never to list the lease as expired. In a grant, it is that promise.
	Release bool
	// Leaving says that the sender is about to stop: a voter that is stopped, or a holder that has outlived its reset.
	Leaving bool
}

// PacketSize is that of every packet.
var PacketSize = binary.Size(message{}) + sha256.Size

// secret is known only to one lease's holder and one voter. Neither can work it out without the other's public
// key, and a voter's is never sent: it can be had only from the API server.
type secret []byte

func (s secret) seal(m message) []byte {
	body, _ := binary.Append(nil, binary.BigEndian, m) // A struct of fixed size always encodes.
	return slices.Concat(body, s.sign(body))
}

func (s secret) sign(body []byte) []byte {
	mac := hmac.New(sha256.New, s)
	mac.Write(body)
	return mac.Sum(nil)
}

// sealed must be given a packet that decodes.
func (s secret) sealed(packet []byte) bool {
	body := len(packet) - sha256.Size
	return hmac.Equal(packet[body:], s.sign(packet[:body]))
}

// sealTerms ties a lease to its node and its timeouts. The text is longer than any message, so neither can pass for the other.
func (s secret) sealTerms(node string, l *v1alpha1.WatchdogLease) string {
	text := fmt.Appendf(nil, "lease %s of node %s for %d and %d", l.Key, node, l.SelfFenceTimeout.Duration, l.WatchdogTimeout.Duration)
	return base64.StdEncoding.EncodeToString(s.sign(text))
}

// decode does not authenticate.
func decode(packet []byte) (m message, ok bool) {
	_, err := binary.Decode(packet, binary.BigEndian, &m)
	return m, err == nil && len(packet) == PacketSize
}

type keyPair struct{ private *ecdh.PrivateKey }

func newKeyPair(random io.Reader) (keyPair, error) {
	seed := make([]byte, keySize)
	if _, err := io.ReadFull(random, seed); err != nil {
		return keyPair{}, err
	}
	private, err := ecdh.X25519().NewPrivateKey(seed)
	return keyPair{private}, err
}

func (k keyPair) public() [keySize]byte { return [keySize]byte(k.private.PublicKey().Bytes()) }

func (k keyPair) secretWith(other []byte) (secret, error) {
	public, err := ecdh.X25519().NewPublicKey(other)
	if err != nil {
		return nil, err
	}
	return k.private.ECDH(public)
}

// secretWithText is nil for a key that is malformed.
func (k keyPair) secretWithText(other v1alpha1.PublicKey) secret {
	key, err := base64.StdEncoding.DecodeString(string(other))
	if err != nil {
		return nil
	}
	shared, _ := k.secretWith(key)
	return shared
}

func keyText(key [keySize]byte) v1alpha1.PublicKey {
	return v1alpha1.PublicKey(base64.StdEncoding.EncodeToString(key[:]))
}
