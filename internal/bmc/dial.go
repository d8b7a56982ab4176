package bmc

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"net/http"
	"slices"
	"strings"
)

// DialTCP makes a connection that drops what it has yet to send when it is closed.
func DialTCP(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if tcp, ok := conn.(*net.TCPConn); ok {
		// Otherwise the kernel goes on sending a command after its connection is closed, and a
		// network that heals delivers it to a machine that has recovered.
		if err := tcp.SetLinger(0); err != nil {
			conn.Close()
			return nil, err
		}
	}
	return conn, err
}

// NewTransport returns one that trusts what the Config does. Unlike the default transport, it takes no proxy from the environment.
// It keeps no connection, because net/http logs whatever a device sends on an idle one.
func NewTransport(c Config) (*http.Transport, error) {
	dialer, err := newTLSDialer(c)
	if err != nil {
		return nil, err
	}
	return &http.Transport{DialContext: DialTCP, DialTLSContext: dialer.dial, DisableKeepAlives: true}, nil
}

// tlsDialer shakes hands itself, so that a failure to do so can be told from a later one.
type tlsDialer struct{ config *tls.Config }

// rsaKeyExchange has no forward secrecy, so Go offers it only when told to.
var rsaKeyExchange = []uint16{
	tls.TLS_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_RSA_WITH_AES_256_GCM_SHA384,
	tls.TLS_RSA_WITH_AES_128_CBC_SHA256, tls.TLS_RSA_WITH_AES_128_CBC_SHA, tls.TLS_RSA_WITH_AES_256_CBC_SHA,
}

func newTLSDialer(c Config) (tlsDialer, error) {
	config := &tls.Config{ServerName: c.Address.host, MinVersion: tls.VersionTLS12, InsecureSkipVerify: c.InsecureSkipVerify}
	if c.AllowRSAKeyExchange {
		config.CipherSuites = slices.Clone(rsaKeyExchange)
		for _, suite := range tls.CipherSuites() {
			config.CipherSuites = append(config.CipherSuites, suite.ID)
		}
	}
	if len(c.CABundle) == 0 {
		return tlsDialer{config}, nil
	}
	bundle := parseBundle(c.CABundle)
	if len(bundle) == 0 {
		return tlsDialer{}, Fail(InvalidCABundle, "The CA bundle holds no certificate in PEM form.")
	}
	if !c.InsecureSkipVerify {
		// This replaces Go's own verification, which cannot be told to trust one certificate as it is.
		config.InsecureSkipVerify = true
		config.VerifyConnection = func(state tls.ConnectionState) error { return verify(state.PeerCertificates, bundle, c.Address.host) }
	}
	return tlsDialer{config}, nil
}

// verify trusts a certificate that is itself in the bundle whatever its names and dates, which a factory's seldom has right.
// The handshake shows that the device has its key.
func verify(chain, bundle []*x509.Certificate, host string) error {
	if slices.ContainsFunc(bundle, chain[0].Equal) {
		return nil
	}
	if _, err := chain[0].Verify(x509.VerifyOptions{DNSName: host, Roots: poolOf(bundle), Intermediates: poolOf(chain[1:])}); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}

func poolOf(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool
}

// parseBundle skips what it cannot read, as Go does in any bundle of roots.
func parseBundle(text []byte) (bundle []*x509.Certificate) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			bundle = append(bundle, certificate)
		}
	}
	return bundle
}

func (d tlsDialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := DialTCP(ctx, network, address)
	if err != nil {
		return nil, err
	}
	secured := tls.Client(conn, d.config)
	if err := secured.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, handshakeFailure(ctx, err)
	}
	return secured, nil
}

// handshakeFailure may quote the error, since the device has not seen the password on this connection.
func handshakeFailure(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return Fail(CertificateUntrusted, "The device's certificate is not trusted: %.160q.", strings.TrimPrefix(untrusted.Err.Error(), "x509: "))
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return Fail(HandshakeFailed, "The device does not speak TLS on this port.")
	}
	return Fail(HandshakeFailed, "The TLS handshake failed: %.120q. The device must offer TLS 1.2 or later. "+
		"If it has no ECDHE key exchange, set allowRSAKeyExchange.", err)
}
