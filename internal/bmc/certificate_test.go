package bmc_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/unmoor-io/unmoor/internal/bmc"
)

// issue signs the certificate itself if there is no issuer.
func issue(t *testing.T, template x509.Certificate, issuer *tls.Certificate) *tls.Certificate {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: &template, PrivateKey: private}
	}
	raw, err := x509.CreateCertificate(rand.Reader, &template, issuer.Leaf, public, issuer.PrivateKey)
	must(t, err)
	leaf, err := x509.ParseCertificate(raw)
	must(t, err)
	return &tls.Certificate{Certificate: append([][]byte{raw}, issuer.Certificate...), Leaf: leaf, PrivateKey: private}
}

func TestACertificateIsTrustedAsItselfOrThroughItsCA(t *testing.T) {
	tomorrow, yesterday, loopback := time.Now().Add(24*time.Hour), time.Now().Add(-24*time.Hour), []net.IP{net.IPv4(127, 0, 0, 1)}
	authority := func(name string, issuer *tls.Certificate) *tls.Certificate {
		subject := pkix.Name{CommonName: name}
		return issue(t, x509.Certificate{Subject: subject, NotAfter: tomorrow, IsCA: true, BasicConstraintsValid: true}, issuer)
	}
	factoryTemplate := x509.Certificate{Subject: pkix.Name{CommonName: "idrac-SVCTAG"}, NotAfter: yesterday}
	root, factory, impostor := authority("root", nil), issue(t, factoryTemplate, nil), issue(t, factoryTemplate, nil)
	impostor.Certificate = append(impostor.Certificate, factory.Leaf.Raw)
	proper := x509.Certificate{NotAfter: tomorrow, IPAddresses: loopback}
	misnamed := issue(t, x509.Certificate{NotAfter: tomorrow, DNSNames: []string{"other"}}, root)
	// The server has no machine, which only a client that trusts it finds out.
	const trusted, untrusted = bmc.MachineNotFound, bmc.CertificateUntrusted
	for name, test := range map[string]struct {
		served, bundle *tls.Certificate
		want           bmc.Cause
	}{
		"a factory's, itself":           {factory, factory, trusted},
		"a vendor CA's, itself":         {misnamed, misnamed, trusted},
		"another, that shows ours too":  {impostor, factory, untrusted},
		"through its CA":                {issue(t, proper, authority("intermediate", root)), root, trusted},
		"through another CA":            {issue(t, proper, authority("root", nil)), root, untrusted},
		"through its CA, for elsewhere": {misnamed, root, untrusted},
		"through its CA, expired":       {issue(t, x509.Certificate{NotAfter: yesterday, IPAddresses: loopback}, root), root, untrusted},
	} {
		t.Run(name, func(t *testing.T) {
			host, _ := serveTLS(t, &tls.Config{Certificates: []tls.Certificate{*test.served}}, http.NotFound)
			bundle := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: test.bundle.Leaf.Raw})
			overHTTPS(t, host, bundle, func(t *testing.T, c bmc.Config) { wantNoReading(t, c, test.want, "") })
		})
	}
}

func TestRSAKeyExchangeIsUsedOnlyIfAllowed(t *testing.T) {
	for _, suite := range []uint16{tls.TLS_RSA_WITH_AES_256_GCM_SHA384, tls.TLS_RSA_WITH_AES_128_CBC_SHA} {
		host, caBundle := serveTLS(t, &tls.Config{MaxVersion: tls.VersionTLS12, CipherSuites: []uint16{suite}}, http.NotFound)
		overHTTPS(t, host, caBundle, func(t *testing.T, c bmc.Config) {
			wantNoReading(t, c, bmc.HandshakeFailed, "allowRSAKeyExchange")
			c.AllowRSAKeyExchange = true
			wantNoReading(t, c, bmc.MachineNotFound, "HTTP 404")
		})
	}
}
