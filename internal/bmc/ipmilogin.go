package bmc

import (
	"context"
	"errors"
	"net"
	"strconv"
	"time"

	"github.com/bougou/go-ipmi/pkg/client"
	"github.com/bougou/go-ipmi/pkg/command/app"
	"github.com/bougou/go-ipmi/pkg/rmcpplus"
	"github.com/bougou/go-ipmi/pkg/types"
)

const (
	maxIPMIPasswordBytes = 20
	// maxSuite17Time ends the wait for a device that ignores a suite instead of refusing it.
	maxSuite17Time = 3 * time.Second
)

// openIPMI tries cipher suite 17 and then 3. It does not ask which ones the device has, since
// devices ignore that question or offer suites that do not work.
func openIPMI(ctx context.Context, c Config) (Session, error) {
	if len(c.Username) > rmcpplus.MaxUserNameLength || len(c.Password) > maxIPMIPasswordBytes {
		return nil, Fail(Unauthorized, "IPMI allows at most %d bytes in a user name and %d in a password.",
			rmcpplus.MaxUserNameLength, maxIPMIPasswordBytes)
	}
	limit := maxSuite17Time
	if deadline, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(deadline)/2)
	}
	firstCtx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	s, firstErr := openIPMIWith(firstCtx, c, types.CipherSuiteID17)
	if firstErr == nil {
		return s, nil
	}
	// Even after a refused password, which is how a broken suite 17 looks on some devices.
	s, err := openIPMIWith(ctx, c, types.CipherSuiteID3)
	if err != nil && CauseOf(firstErr) == Unauthorized {
		return nil, firstErr
	}
	return s, err
}

// openIPMIWith has a socket of its own, so that no late answer to another attempt can reach it.
func openIPMIWith(ctx context.Context, c Config, suite types.CipherSuiteID) (Session, error) {
	api, err := client.NewClient(c.Address.host, int(c.Address.port), c.Username, c.Password)
	if err != nil {
		return nil, Explain(ctx, err)
	}
	conn, err := new(net.Dialer).DialContext(ctx, "udp", net.JoinHostPort(c.Address.host, strconv.Itoa(int(c.Address.port))))
	if err != nil {
		return nil, Explain(ctx, err)
	}
	link := &ipmiLink{Conn: conn}
	api.WithUDPProxy(link).WithCipherSuiteID(suite).WithMaxPrivilegeLevel(types.PrivilegeLevelOperator)
	s := &ipmiSession{client: api, link: link, expected: c.UUIDs}
	if err := s.login(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return s, nil
}

// login takes the steps one by one. The library's Connect accepts any algorithms that the device
// picks, leaves a slot taken when it fails, and reduces its errors to text.
func (s *ipmiSession) login(ctx context.Context) error {
	offer, err := s.client.OpenSession(ctx)
	if err != nil {
		return explainLogin(ctx, err)
	}
	if err := s.authenticate(ctx, offer); err != nil {
		// The abort answers the device's challenge. Sent out of turn, it crashes pyghmi's BMC.
		if s.link.challenged.Load() {
			s.post(ctx, &rmcpplus.RAKPMessage3{
				ManagedSystemSessionID: offer.ManagedSystemSessionID, RmcpStatusCode: types.RmcpStatusCodeInvalidIntegrityCheckValue,
			})
		}
		return err
	}
	if _, err := s.client.SetSessionPrivilegeLevel(ctx, types.PrivilegeLevelOperator); err != nil {
		s.post(ctx, &app.CloseSessionRequest{SessionID: offer.ManagedSystemSessionID})
		return explainLogin(ctx, err)
	}
	return nil
}

func (s *ipmiSession) authenticate(ctx context.Context, offer *rmcpplus.OpenSessionResponse) error {
	// This reveals only the user's name. It is sent even if the algorithms are refused below,
	// since a session can be aborted only after the device's challenge.
	challenge, err := s.client.RAKPMessage1(ctx)
	// pyghmi's BMC answers any proposal with suite 3.
	if !isSuite(offer, types.CipherSuiteID17) && !isSuite(offer, types.CipherSuiteID3) {
		return Fail(HandshakeFailed, "The device chose other algorithms than those of IPMI cipher suite 17 or 3.")
	}
	if err == nil {
		err = s.link.deriveKey(types.AuthAlg(offer.AuthAlg), types.IntegrityAlg(offer.IntegrityAlg), challenge, s.client.Password)
	}
	if err == nil {
		_, err = s.client.RAKPMessage3(ctx)
	}
	return explainLogin(ctx, err)
}

func isSuite(offer *rmcpplus.OpenSessionResponse, suite types.CipherSuiteID) bool {
	auth, integrity, encryption, _ := types.GetCipherSuiteAlgorithms(suite)
	return offer.AuthAlg == uint8(auth) && offer.IntegrityAlg == uint8(integrity) && offer.CryptAlg == uint8(encryption)
}

// post sends a request that frees the slot. It waits for no answer, since the context may have ended.
func (s *ipmiSession) post(ctx context.Context, request types.Request) {
	if packet, err := s.client.BuildRmcpRequest(ctx, request); err == nil {
		_, _ = s.link.Conn.Write(packet.Pack())
	}
}

func explainLogin(ctx context.Context, err error) error {
	refused := Fail(Unauthorized, "The device refused the credentials.")
	if errors.Is(err, client.ErrRAKPAuthentication) {
		return refused
	}
	if refusal, ok := errors.AsType[*types.RmcpStatusError](err); ok {
		switch code := refusal.StatusCode(); code {
		case types.RmcpStatusCodeUnauthorizedName, types.RmcpStatusCodeInvalidNameLength, types.RmcpStatusCodeInvalidIntegrityCheckValue:
			return refused
		case types.RmcpStatusCodeInvalidRole, types.RmcpStatusCodeUnauthorizedRoleOfPriLevel:
			return errNotOperator
		case types.RmcpStatusCodeNoResToCreateSess, types.RmcpStatusCodeNoResToCreateSessAtRole:
			return Fail(DeviceError, "The device has no free session slot.")
		default:
			return Fail(HandshakeFailed, "The device accepts neither IPMI cipher suite 17 nor 3 (RMCP+ status %#02x).", uint8(code))
		}
	}
	// Some devices refuse in fewer bytes than the library will read.
	if errors.Is(err, types.ErrUnpackedDataTooShort) {
		return Fail(HandshakeFailed, "The device refused a session with IPMI cipher suites 17 and 3.")
	}
	if refusal, ok := types.IsResponseError(err); ok {
		code := refusal.CompletionCode()
		if code == types.CodeSetSessionPrivilegeLevelLevelNotAvailable || code == types.CodeSetSessionPrivilegeLevelExceedsLimit {
			return errNotOperator
		}
	}
	return explainIPMI(ctx, err)
}
