package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/cluster/binaries"
	"github.com/unmoor-io/unmoor/test/cluster/controlplane"
	"github.com/unmoor-io/unmoor/test/install"
)

const (
	statelessPerNode = 24
	statefulPerNode  = 6
)

// values turn on all that costs memory or time.
var values = map[settings.Name]string{
	settings.NamePolicy: string(settings.DeleteBoth), settings.NameTrigger: string(settings.HeartbeatLost), settings.NameRemount: "true",
	settings.NameDriverFencing: driver + "=detach", settings.NameNodeDownDelay: downDelay.String(),
}

// cluster is etcd and an API server, with no controllers: at this size they would need the machine to themselves.
type cluster struct {
	*controlplane.ControlPlane
	*fleet
	dir string
	// binary is the build under measurement, and lost names the nodes that were lost for it.
	binary string
	lost   []string
}

func (c *cluster) file(name string) string { return filepath.Join(c.dir, name) }

// withCluster runs the work on a cluster of so many nodes, whose Leases are renewed meanwhile.
func withCluster(ctx context.Context, dir string, nodes int, serverFlags []string, work func(context.Context, *cluster) error) (err error) {
	c := &cluster{dir: dir, fleet: &fleet{owners: map[bool]metav1.OwnerReference{}, silenced: map[string]bool{}}}
	if err := os.WriteFile(c.file("audit-policy"), []byte(auditPolicy), 0o600); err != nil {
		return err
	}
	if c.ControlPlane, err = controlplane.Start(ctx, controlplane.Options{NoControllers: true, Flags: map[binaries.Program][]string{
		binaries.Etcd: {fmt.Sprintf("--quota-backend-bytes=%d", int64(8<<30))},
		binaries.APIServer: append(serverFlags,
			"--audit-policy-file="+c.file("audit-policy"), "--audit-log-path="+c.file("audit"), "--audit-log-maxsize=10000"),
	}}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Stop()) }()
	if c.etcd.Client, err = clientv3.New(clientv3.Config{Endpoints: []string{c.EtcdURL()}, Logger: zap.NewNop()}); err != nil {
		return err
	}
	defer c.Close()
	kubelets, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer kubelets.Close()
	go answerProbes(kubelets)

	if err := c.install(ctx, kubelets.Addr().(*net.TCPAddr)); err != nil {
		return err
	}
	if err := c.populate(ctx, nodes); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	ctx, done := context.WithCancel(ctx)
	defer done()
	group.Go(func() error { return c.renew(ctx) })
	group.Go(func() error {
		defer done()
		return work(ctx, c)
	})
	return group.Wait()
}

func answerProbes(listener net.Listener) {
	for {
		connection, err := listener.Accept()
		if err != nil {
			return
		}
		_ = connection.Close()
	}
}

func (c *cluster) install(ctx context.Context, kubelets *net.TCPAddr) (err error) {
	if c.templates, err = makeTemplates(ctx, c.ControlPlane.Client, kubelets.AddrPort()); err != nil {
		return err
	}
	if err := c.remove(ctx, c.node, c.lease, c.pod, c.replicaSet, c.statefulSet, c.volume, c.claim, c.attachment); err != nil {
		return err
	}
	config, err := install.Unmoor(ctx, c.ControlPlane)
	if err != nil {
		return err
	}
	errs := []error{controlplane.WriteKubeconfig(config, c.file("manager.kubeconfig"))}
	for name, value := range values {
		errs = append(errs, install.Set(ctx, c.ControlPlane, name, settings.JSON(value)))
	}
	for i := range namespaces {
		errs = append(errs, c.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespaceName(i)}}))
		// A pod is left running if what it refers to is missing.
		named := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespaceName(i), Name: name} }
		errs = append(errs, c.Create(ctx, &corev1.ServiceAccount{ObjectMeta: named("default")}),
			c.Create(ctx, &corev1.ConfigMap{ObjectMeta: named("checkout")}),
			c.Create(ctx, &corev1.ConfigMap{ObjectMeta: named("kube-root-ca.crt"), Data: map[string]string{"ca.crt": ""}}))
	}
	return errors.Join(errs...)
}

func workerName(i int) string { return fmt.Sprintf("worker-%04d.region.compute.internal", i) }

// populate stops the API server meanwhile, which then reads everything in one go.
func (c *cluster) populate(ctx context.Context, nodes int) error {
	if err := c.StopAPIServer(); err != nil {
		return err
	}
	c.batch = mostOperations
	for i := range nodes {
		if err := c.add(ctx, workerName(i), statelessPerNode, statefulPerNode); err != nil {
			return err
		}
	}
	c.batch = 1
	if err := c.StartAPIServer(ctx); err != nil {
		return err
	}
	return c.awaitWatchCaches(ctx)
}

// awaitWatchCaches keeps the API server's own start-up out of the measurements. It refuses a
// watch until its cache of that resource is filled.
func (c *cluster) awaitWatchCaches(ctx context.Context) error {
	for _, path := range []string{
		"/api/v1/pods", "/api/v1/nodes", "/api/v1/persistentvolumes", "/api/v1/persistentvolumeclaims",
		"/apis/apps/v1/replicasets", "/apis/storage.k8s.io/v1/volumeattachments",
	} {
		if err := await.Eventually(ctx, patience, "the API server's cache of "+path, func(ctx context.Context) error {
			events, err := c.ControlPlane.Client.Discovery().RESTClient().Get().AbsPath(path).
				Param("watch", "true").Param("resourceVersion", "0").Param("fieldSelector", "metadata.name=none").Stream(ctx)
			if err != nil {
				return err
			}
			return events.Close()
		}); err != nil {
			return err
		}
	}
	return nil
}
