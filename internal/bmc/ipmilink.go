package bmc

import (
	"crypto/hmac"
	"net"
	"sync/atomic"

	"github.com/bougou/go-ipmi/pkg/crypto"
	wire "github.com/bougou/go-ipmi/pkg/protocol"
	"github.com/bougou/go-ipmi/pkg/rmcpplus"
	"github.com/bougou/go-ipmi/pkg/types"
)

// rmcpHeaderBytes is the length of the part of a packet that is not signed.
const rmcpHeaderBytes = 4

// ipmiLink is the library's socket. It drops packets that do not answer the last request, or that the
// session's key has not signed. The library checks no signature, so it would take "off" from a stray
// packet, and it panics on one that it cannot decrypt.
type ipmiLink struct {
	net.Conn
	awaited types.PayloadType
	// hello is kept because the key rests on its random number, which the library does not reveal.
	hello     rmcpplus.RAKPMessage1
	integrity types.IntegrityAlg
	key       []byte
	// challenged is true once the device has sent RAKP message 2. The library reads on a goroutine of its own.
	challenged atomic.Bool
}

// Dial hands the link to the library, which takes a socket only from a proxy.
func (l *ipmiLink) Dial(_, _ string) (net.Conn, error) { return l, nil }

func (l *ipmiLink) Write(packet []byte) (int, error) {
	_, _, kind, _, payload, _ := wire.ParseRMCPPlusHeader(packet)
	switch types.PayloadType(kind) {
	case types.PayloadTypeRmcpOpenSessionRequest:
		l.awaited = types.PayloadTypeRmcpOpenSessionResponse
	case types.PayloadTypeRAKPMessage1:
		l.awaited = types.PayloadTypeRAKPMessage2
		if err := l.hello.Unpack(payload); err != nil {
			return 0, err
		}
	case types.PayloadTypeRAKPMessage3:
		l.awaited = types.PayloadTypeRAKPMessage4
	default:
		l.awaited = types.PayloadTypeIPMI
	}
	return l.Conn.Write(packet)
}

func (l *ipmiLink) Read(buffer []byte) (int, error) {
	for {
		n, err := l.Conn.Read(buffer)
		if err != nil {
			return 0, err
		}
		_, _, kind, _, _, ok := wire.ParseRMCPPlusHeader(buffer[:n])
		if ok && types.PayloadType(kind) == l.awaited && (l.awaited != types.PayloadTypeIPMI || l.isSigned(buffer[:n])) {
			if types.PayloadType(kind) == types.PayloadTypeRAKPMessage2 {
				l.challenged.Store(true)
			}
			return n, nil
		}
	}
}

// deriveKey follows sections 13.31 and 13.32 of the IPMI 2.0 specification.
func (l *ipmiLink) deriveKey(auth types.AuthAlg, integrity types.IntegrityAlg, challenge *rmcpplus.RAKPMessage2, password string) error {
	sessionKey, err := crypto.DeriveSIK(auth, l.hello.RemoteConsoleRandomNumber[:], challenge.ManagedSystemRandomNumber[:],
		l.hello.Role(), string(l.hello.Username), crypto.PadPassword20([]byte(password)))
	if err != nil {
		return err
	}
	l.integrity = integrity
	l.key, err = crypto.DeriveK1(auth, sessionKey)
	return err
}

func (l *ipmiLink) isSigned(packet []byte) bool {
	length, _ := crypto.IntegrityAuthCodeLen(l.integrity)
	end := len(packet) - length
	if end < rmcpHeaderBytes {
		return false
	}
	want, err := crypto.SessionIntegrityAuthCode(l.integrity, packet[rmcpHeaderBytes:end], l.key, "")
	return err == nil && hmac.Equal(want, packet[end:])
}
