package telemetry

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/sirupsen/logrus/hooks/test"
	"k8s.io/client-go/util/cert"
)

func TestARenewedCertificateIsServedAndABrokenOneIsNot(t *testing.T) {
	log, _ := test.NewNullLogger()
	certFile, keyFile := filepath.Join(t.TempDir(), "tls.crt"), filepath.Join(t.TempDir(), "tls.key")
	if _, err := FromFiles(certFile, keyFile, log); err == nil {
		t.Error("missing files were accepted")
	}
	issue := func(host string) {
		certPEM, keyPEM, err := cert.GenerateSelfSignedCertKey(host, nil, nil)
		if err := errors.Join(err, os.WriteFile(certFile, certPEM, 0o600), os.WriteFile(keyFile, keyPEM, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	issue("first.test")
	config, err := FromFiles(certFile, keyFile, log)
	if err != nil {
		t.Fatal(err)
	}
	serves := func(host string) {
		t.Helper()
		if pair, err := config.GetCertificate(nil); err != nil || pair.Leaf.VerifyHostname(host) != nil {
			t.Errorf("the certificate is not for %s (%v)", host, err)
		}
	}
	serves("first.test")
	issue("second.test")
	serves("second.test")
	if err := os.Truncate(keyFile, 0); err != nil {
		t.Fatal(err)
	}
	serves("second.test")
}
