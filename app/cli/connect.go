package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"github.com/urfave/cli/v2"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/internal/telemetry"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
)

const (
	flagKubeconfig = "kubeconfig"
	flagContext    = "context"
	flagNamespace  = "namespace"
	// flagOwnNamespace names unmoor's namespace in the commands where flagNamespace names a pod's.
	flagOwnNamespace = "unmoor-namespace"

	connectTimeout = 10 * time.Second
	// podNamespaceFile is there when the command runs in a pod.
	podNamespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"
)

// overrideFlags are kubectl's flags, as client-go defines them.
func overrideFlags(overrides *clientcmd.ConfigOverrides) *pflag.FlagSet {
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	clientcmd.BindOverrideFlags(overrides, set, clientcmd.RecommendedConfigOverrideFlags(""))
	return set
}

func kubeconfigFlags(more ...cli.Flag) []cli.Flag {
	flags := append(more,
		&cli.StringFlag{
			Name: flagKubeconfig, Usage: "kubeconfig `FILE`", DefaultText: "as kubectl, or the pod's service account", TakesFile: true,
		},
		&cli.StringFlag{Name: flagContext, Usage: "`NAME` of the kubeconfig context; kubectl's other flags, such as --as and --server, work too"},
	)
	overrideFlags(&clientcmd.ConfigOverrides{}).VisitAll(func(f *pflag.Flag) {
		switch {
		case f.Name == flagContext || f.Name == flagNamespace:
		case f.Name == clientcmd.FlagAPIServer:
			flags = append(flags, &cli.StringFlag{Name: f.Name, Aliases: []string{"s"}, Hidden: true})
		case f.Value.Type() == "bool":
			flags = append(flags, &cli.BoolFlag{Name: f.Name, Hidden: true})
		case f.Value.Type() == "stringArray":
			flags = append(flags, &cli.StringSliceFlag{Name: f.Name, Hidden: true})
		default:
			flags = append(flags, &cli.StringFlag{Name: f.Name, Hidden: true})
		}
	})
	return flags
}

// clusterFlags is for the commands whose namespace is the installation's.
func clusterFlags(more ...cli.Flag) []cli.Flag {
	return kubeconfigFlags(append(more, installationFlag(flagNamespace, "n"))...)
}

func installationFlag(name string, aliases ...string) cli.Flag {
	return &cli.StringFlag{
		Name: name, Aliases: aliases, Usage: "`NAMESPACE` that unmoor is installed in",
		DefaultText: "found, or " + types.DefaultNamespace,
	}
}

// podFlags is for the commands whose namespace is a pod's.
func podFlags(more ...cli.Flag) []cli.Flag {
	namespace := &cli.StringFlag{Name: flagNamespace, Aliases: []string{"n"}, Usage: "the pod's `NAMESPACE`", DefaultText: "the context's"}
	return kubeconfigFlags(append(more, namespace)...)
}

func kubeconfig(c *cli.Context) clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.String(flagKubeconfig)
	overrides := &clientcmd.ConfigOverrides{}
	overrideFlags(overrides).VisitAll(func(f *pflag.Flag) {
		values := c.StringSlice(f.Name)
		if values == nil && c.IsSet(f.Name) {
			values = []string{c.String(f.Name)}
		}
		for _, value := range values {
			// This cannot fail: each value is a string, or a boolean that has been parsed once already.
			_ = f.Value.Set(value)
		}
	})
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
}

// newClient reads the kubeconfig, and sends no request.
func newClient(c *cli.Context) (*datastore.Client, error) {
	return clientIn(c, cmp.Or(c.String(flagNamespace), podNamespace(c)))
}

func clientIn(c *cli.Context, namespace string) (*datastore.Client, error) {
	config, err := kubeconfig(c).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("found no cluster in the kubeconfig (%s), and this is not a pod; "+
			"name a kubeconfig with --kubeconfig or KUBECONFIG",
			strings.Join(kubeconfig(c).ConfigAccess().GetLoadingPrecedence(), ", "))
	}
	var client *datastore.Client
	if err == nil {
		config.UserAgent = "unmoor/" + versionName()
		// The manager is near its API server, where compressing every pod takes longer than sending it.
		isManager := c.Command != nil && c.Command.Name == managerName
		config.DisableCompression = config.DisableCompression || isManager
		client, err = datastore.NewClient(config, cmp.Or(namespace, types.DefaultNamespace))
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

// connect returns a client for a cluster that answers. With no namespace named, it looks for the
// installation's. If unmoor's kinds are missing, the error is ErrNotInstalled and the client is good.
func (k console) connect(namespace string) (*datastore.Client, error) {
	// What client-go would log is either retried or comes back as an error.
	log, err := telemetry.NewLogger(io.Discard, "text")
	if err != nil {
		return nil, err
	}
	telemetry.RouteKlog(log)
	client, err := clientIn(k.Context, namespace)
	if err != nil {
		return nil, err
	}
	defer k.err.Progress("Connecting to the API server")()
	ctx, cancel := context.WithTimeout(k.ctx(), connectTimeout)
	defer cancel()
	switch err := client.CheckInstalled(ctx); {
	case isNotInstalled(err):
		return client, fmt.Errorf("not installed: %w", err)
	case err != nil || namespace != "":
		return client, err
	}
	return clientIn(k.Context, cmp.Or(client.LiveNamespace(ctx), podNamespace(k.Context)))
}

// podName reads the command's argument, also as "namespace/name", which is how reports print it.
func (k console) podName() (cluster.PodName, error) {
	name, err := oneObject(k.Context, "pod")
	if err != nil {
		return cluster.PodName{}, err
	}
	var namespace string
	if before, after, qualified := strings.Cut(name, "/"); qualified {
		namespace, name = before, after
	}
	namespace, err = k.namespaceOr(namespace)
	return cluster.PodName{Namespace: namespace, Name: name}, err
}

// namespaceOr returns the namespace that an argument gave, or if that is empty the flag's or the context's.
func (k console) namespaceOr(given string) (string, error) {
	if given != "" {
		if flag := k.String(flagNamespace); flag != "" && flag != given {
			return "", usageError(k.Context, fmt.Errorf("the namespace is given as both %q and %q", given, flag), true)
		}
		return given, nil
	}
	namespace, _, err := kubeconfig(k.Context).Namespace()
	if err != nil {
		// The client's error names the remedy.
		_, unusable := newClient(k.Context)
		return "", cmp.Or(unusable, err)
	}
	return namespace, nil
}

func isNotInstalled(err error) bool { return errors.Is(err, datastore.ErrNotInstalled) }
