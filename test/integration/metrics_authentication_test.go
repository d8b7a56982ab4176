package integration

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/datastore/rbac"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/cluster/controlplane"
	"github.com/unmoor-io/unmoor/test/cluster/repo"
	"github.com/unmoor-io/unmoor/types"
)

// tool runs a pinned tool in the root of the checkout, and returns its standard output.
func tool(t *testing.T, name string, args ...string) []byte {
	t.Helper()
	root, err := repo.Path(".")
	must(t, err)
	cmd := exec.CommandContext(t.Context(), "sh", append([]string{"-c", `"$(scripts/tool.sh "$0")" "$@"`, name}, args...)...)
	cmd.Dir, cmd.Stderr = root, t.Output()
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", name, err, output)
	}
	return output
}

func rendered(t *testing.T, template, set string) []byte {
	t.Helper()
	return tool(t, "helm", "template", "deploy/chart", "--namespace", types.DefaultNamespace,
		"--show-only", "templates/"+template, "--set", set)
}

func tempFile(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, content, 0o600))
	return path
}

// serveMetrics runs the binary until the test ends, and returns the address of its metrics. It waits
// for the check at start-up too, which would end the manager if a permission went meanwhile.
func serveMetrics(t *testing.T, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), binary, append(args, "--log-format=json")...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	log, err := cmd.StderrPipe()
	must(t, errors.Join(err, cmd.Start()))
	// It ends with the context's error.
	t.Cleanup(func() { _ = cmd.Wait() })
	var address string
	for lines := bufio.NewScanner(log); lines.Scan(); {
		var line struct{ Msg, Address string }
		if json.Unmarshal(lines.Bytes(), &line) == nil && line.Msg == "Serving metrics" {
			address = line.Address
		}
		if line.Msg == "Watching the cluster" {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return address
		}
		t.Log(lines.Text())
	}
	t.Fatal("the manager served no metrics")
	return ""
}

func answers(trust *tls.Config, url, token string, want int) await.Condition {
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}}
	return func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		if token != "" {
			request.Header.Set("Authorization", "Bearer "+token)
		}
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		served := strings.Contains(string(body), "unmoor_leader")
		asWanted := response.StatusCode == want && served == (want == http.StatusOK)
		return errors.Join(err, expect(asWanted, "the answer is %s, want %d: %.100s", response.Status, want, body))
	}
}

func (f *fixture) tokenOf(account string) string {
	f.t.Helper()
	f.Create(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: f.Namespace, Name: account}})
	config, err := shared.ServiceAccountConfig(f.t.Context(), f.Namespace, account)
	must(f.t, err)
	return config.BearerToken
}

func TestMetricsCanRequireTheClustersAuthentication(t *testing.T) {
	f := withoutManager(t, 0, nil)
	kubeconfig := tempFile(t, nil)
	must(t, controlplane.WriteKubeconfig(managerConfig, kubeconfig))
	args := []string{"manager", "--kubeconfig", kubeconfig, "--metrics-address=127.0.0.1:0", "--metrics-authentication"}
	asManager, err := datastore.NewClient(managerConfig, types.DefaultNamespace)
	must(t, err)
	mayReview := func(ctx context.Context) error { return asManager.CheckPermitted(ctx, rbac.Review) }
	mayNotReview := func(ctx context.Context) error {
		return contains(fmt.Sprint(mayReview(ctx)), "create tokenreviews", "create subjectaccessreviews")
	}

	f.Eventually("a default installation to lack the right to check tokens", mayNotReview)
	if output, ok := unmoor(t, args...); ok || contains(output, "create tokenreviews") != nil {
		t.Fatalf("without that right, the manager printed: %s", output)
	}

	must(t, shared.Apply(t.Context(), tempFile(t, rendered(t, "metrics-rbac.yaml", "metrics.authentication=true"))))
	bindings := shared.Client.RbacV1().ClusterRoleBindings()
	t.Cleanup(func() {
		ofMetrics := metav1.ListOptions{LabelSelector: "app.kubernetes.io/component=metrics"}
		must(t, bindings.DeleteCollection(context.Background(), metav1.DeleteOptions{}, ofMetrics))
	})
	f.Create(&rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: f.Namespace, Labels: map[string]string{"app.kubernetes.io/component": "metrics"}},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "unmoor-metrics-reader"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: f.Namespace, Name: "reader"}},
	})
	reader, other := f.tokenOf("reader"), f.tokenOf("other")
	f.Eventually("the chart's roles to work", mayReview)

	address := serveMetrics(t, args...)
	url, unverified := "https://"+address+"/metrics", &tls.Config{InsecureSkipVerify: true}
	f.Eventually("a reader to be served", answers(unverified, url, reader, http.StatusOK))
	for who, refused := range map[string]await.Condition{
		"no token":                  answers(unverified, url, "", http.StatusUnauthorized),
		"a token of nobody's":       answers(unverified, url, "nonsense", http.StatusUnauthorized),
		"a token without the right": answers(unverified, url, other, http.StatusForbidden),
	} {
		if err := refused(t.Context()); err != nil {
			t.Errorf("%s: %v", who, err)
		}
	}
	// The refusal may be a 400 or a reset.
	if answers(nil, "http://"+address+"/metrics", reader, http.StatusOK)(t.Context()) == nil {
		t.Error("a token was accepted in clear")
	}

	certPEM, keyPEM, err := cert.GenerateSelfSignedCertKey("unmoor-metrics.test", nil, nil)
	must(t, err)
	verified := &tls.Config{ServerName: "unmoor-metrics.test", RootCAs: x509.NewCertPool()}
	verified.RootCAs.AppendCertsFromPEM(certPEM)
	certFlags := []string{"--metrics-cert-file", tempFile(t, certPEM), "--metrics-key-file", tempFile(t, keyPEM)}
	url = "https://" + serveMetrics(t, append(args, certFlags...)...) + "/metrics"
	f.Eventually("a given certificate to be served",
		answers(verified, url, reader, http.StatusOK), answers(verified, url, "", http.StatusUnauthorized))

	must(t, bindings.Delete(t.Context(), "unmoor-metrics-reviewer", metav1.DeleteOptions{}))
	f.Eventually("the manager to lose the right", mayNotReview)
	must(t, answers(verified, url, f.tokenOf("late"), http.StatusServiceUnavailable)(t.Context()))
}
