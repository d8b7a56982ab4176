package app

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/types"
)

const (
	flagKubeconfig = "kubeconfig"
	flagContext    = "context"
	flagNamespace  = "namespace"

	connectTimeout = 10 * time.Second
	// podNamespaceFile is there when the command runs in a pod.
	podNamespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"
)

func kubeconfigFlags(more ...cli.Flag) []cli.Flag {
	return append([]cli.Flag{
		&cli.StringFlag{Name: flagKubeconfig, Usage: "kubeconfig `FILE`", DefaultText: "as kubectl, or the pod's service account", TakesFile: true},
		&cli.StringFlag{Name: flagContext, Usage: "`NAME` of the kubeconfig context"},
	}, more...)
}

// clusterFlags is for the commands whose namespace is the installation's.
func clusterFlags(more ...cli.Flag) []cli.Flag {
	return append(kubeconfigFlags(&cli.StringFlag{
		Name: flagNamespace, Aliases: []string{"n"}, Usage: "`NAMESPACE` that unmoor is installed in", DefaultText: "the pod's own, or " + types.DefaultNamespace,
	}), more...)
}

func kubeconfig(c *cli.Context) clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.String(flagKubeconfig)
	overrides := &clientcmd.ConfigOverrides{CurrentContext: c.String(flagContext)}
	overrides.Context.Namespace = c.String(flagNamespace)
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
}

// newClient reads the kubeconfig, and sends no request.
func newClient(c *cli.Context) (*datastore.Client, error) {
	config, err := kubeconfig(c).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("found no cluster in the kubeconfig (%s), and this is not a pod; name a kubeconfig with --kubeconfig or KUBECONFIG",
			strings.Join(kubeconfig(c).ConfigAccess().GetLoadingPrecedence(), ", "))
	}
	var client *datastore.Client
	if err == nil {
		config.UserAgent = "unmoor/" + versionName()
		client, err = datastore.NewClient(config, cmp.Or(c.String(flagNamespace), podNamespace(c), types.DefaultNamespace))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig (%w); correct it, or name another with --kubeconfig", err)
	}
	return client, nil
}

func podNamespace(c *cli.Context) string {
	if c.String(flagKubeconfig) != "" || os.Getenv(clientcmd.RecommendedConfigPathEnvVar) != "" {
		return ""
	}
	// Outside a pod there is no such file.
	name, _ := os.ReadFile(podNamespaceFile)
	return strings.TrimSpace(string(name))
}

// connect returns a client for a cluster that answers and has unmoor's kinds.
func connect(c *cli.Context) (*datastore.Client, error) {
	client, err := newClient(c)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(c.Context, connectTimeout)
	defer cancel()
	return client, client.CheckInstalled(ctx)
}

func noArguments(c *cli.Context) error {
	if c.NArg() > 0 {
		return usageError(c, fmt.Errorf("unexpected argument %q", c.Args().First()), true)
	}
	return nil
}

// objectName accepts a name also as `kubectl get -o name` prints it.
func objectName(kind, typed string) string {
	name := strings.ToLower(strings.TrimSpace(typed))
	return strings.TrimPrefix(strings.TrimPrefix(name, kind+"s/"), kind+"/")
}

func nodeName(typed string) string { return objectName("node", typed) }
