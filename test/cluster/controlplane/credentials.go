package controlplane

import (
	"context"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"
)

// Config returns a copy of the administrator's client configuration.
func (c *ControlPlane) Config() *rest.Config { return rest.CopyConfig(c.admin) }

// Kubeconfig returns the path of the administrator's kubeconfig.
func (c *ControlPlane) Kubeconfig() string { return c.file(kubeconfigFile) }

// UserConfig returns a client configuration for any user, who may do only what
// RBAC grants.
func (c *ControlPlane) UserConfig(name string, groups ...string) (*rest.Config, error) {
	certPEM, keyPEM, err := c.authority.issue(x509.Certificate{
		Subject:     pkix.Name{CommonName: name, Organization: groups},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	if err != nil {
		return nil, fmt.Errorf("issuing a certificate for %s: %w", name, err)
	}
	config := c.anonymousConfig()
	config.CertData, config.KeyData = certPEM, keyPEM
	return config, nil
}

// ServiceAccountConfig returns a client configuration with a token, good for a
// day, of a service account that exists.
func (c *ControlPlane) ServiceAccountConfig(ctx context.Context, namespace, name string) (*rest.Config, error) {
	request := &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * 60 * 60))},
	}
	token, err := c.Client.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, name, request, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("requesting a token for %s/%s: %w", namespace, name, err)
	}
	config := c.anonymousConfig()
	config.BearerToken = token.Status.Token
	return config, nil
}

// WriteKubeconfig saves a configuration from Config, UserConfig or
// ServiceAccountConfig as a kubeconfig file.
func WriteKubeconfig(config *rest.Config, path string) error {
	const name = "unmoor-test"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{
			name: {Server: config.Host, CertificateAuthorityData: config.CAData},
		},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{
			name: {ClientCertificateData: config.CertData, ClientKeyData: config.KeyData, Token: config.BearerToken},
		},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path)
}

func (c *ControlPlane) anonymousConfig() *rest.Config {
	return &rest.Config{
		Host:            "https://" + netip.AddrPortFrom(c.options.Address, c.ports.apiServer).String(),
		TLSClientConfig: rest.TLSClientConfig{CAData: c.authority.pem},
		QPS:             -1,
	}
}

func (c *ControlPlane) writeCredentials() (err error) {
	if c.authority, err = newAuthority(); err != nil {
		return err
	}
	servingCert, servingKey, err := c.authority.issue(x509.Certificate{
		Subject:     pkix.Name{CommonName: "kube-apiserver"},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		// Pods reach the API server at the first address of the Service range.
		IPAddresses: []net.IP{c.options.Address.AsSlice(), serviceRange.Addr().Next().AsSlice()},
		DNSNames:    []string{"kubernetes.default.svc"},
	})
	if err != nil {
		return err
	}
	serviceAccountKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	if c.admin, err = c.UserConfig("admin", "system:masters"); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(c.file(caFile), c.authority.pem, 0o600),
		os.WriteFile(c.file(servingCertFile), servingCert, 0o600),
		os.WriteFile(c.file(servingKeyFile), servingKey, 0o600),
		os.WriteFile(c.file(serviceAccountFile), serviceAccountKey, 0o600),
		WriteKubeconfig(c.admin, c.Kubeconfig()),
	)
}
