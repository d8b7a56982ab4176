package telemetry

import (
	"crypto/tls"
	"sync/atomic"

	"github.com/sirupsen/logrus"
	"k8s.io/client-go/util/cert"
)

// SelfSigned serves a certificate that lives only in this process. It hides tokens from
// those who listen in, but no client can verify it.
func SelfSigned() (*tls.Config, error) {
	certPEM, keyPEM, err := cert.GenerateSelfSignedCertKey("localhost", nil, nil)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil, err
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{pair}}, nil
}

// FromFiles serves the certificate in the files. It reads them for each connection, so that
// a renewal needs no restart, and keeps the last good pair while they are being replaced.
func FromFiles(certFile, keyFile string, log logrus.FieldLogger) (*tls.Config, error) {
	var latest atomic.Pointer[tls.Certificate]
	load := func() error {
		pair, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err == nil {
			latest.Store(&pair)
		}
		return err
	}
	if err := load(); err != nil {
		return nil, err
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		if err := load(); err != nil {
			log.WithError(err).Warn("Serving the earlier certificate, since the files cannot be used")
		}
		return latest.Load(), nil
	}}, nil
}
