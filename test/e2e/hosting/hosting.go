//go:build linux

// Package hosting makes nodes in namespaces the machines of a simulated vCenter or EC2. Whoever switches such a machine switches
// its node, and the simulator reports the new state only once the node is in it.
package hosting

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/unmoor-io/unmoor/test/e2e/namespaces"
	"github.com/unmoor-io/unmoor/test/e2e/provider"
	"github.com/unmoor-io/unmoor/test/e2e/rig"
	"github.com/unmoor-io/unmoor/test/platforms"
)

// StartFunc starts a platform with no machine. It runs beside the control plane, so no fault of a node reaches it.
type StartFunc func(context.Context, *namespaces.Cluster, kubernetes.Interface) (*Platform, error)

// Platform is a running simulator.
type Platform struct {
	// Fleet leads unmoor to it.
	Fleet rig.Fleet

	nodes     *namespaces.Cluster
	simulator interface {
		Switch(ctx context.Context, id string, to platforms.State) error
		OnChange(id string, changed func(platforms.State))
	}
	create func(ctx context.Context, node string) (id string, _ error)
	close  func() error
	ids    map[string]string

	mu       sync.Mutex
	commands []provider.PowerCommand
	errs     []error
}

// VCenter starts vcsim. A VM has its node's systemUUID.
func VCenter(ctx context.Context, nodes *namespaces.Cluster, client kubernetes.Interface) (*Platform, error) {
	vcenter, err := platforms.StartVCenter(ctx, anyPort(nodes))
	if err != nil {
		return nil, err
	}
	return &Platform{
		Fleet: rig.Fleet{
			Addresses: []string{vcenter.Address}, CABundle: string(vcenter.CABundle),
			Username: platforms.Username, Password: platforms.Password,
		},
		nodes: nodes, simulator: vcenter, ids: map[string]string{},
		create: func(ctx context.Context, name string) (string, error) {
			node, err := client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
			if err != nil {
				return "", err
			}
			return vcenter.AddVM(ctx, name, node.Status.NodeInfo.SystemUUID)
		},
		close: func() error {
			vcenter.Close()
			return nil
		},
	}, nil
}

// EC2 starts moto, which binaries.FindMoto must have fetched before namespaces.Isolate. A node gets its instance's providerID,
// which only a new Node is rid of.
func EC2(like platforms.Instance) StartFunc {
	return func(ctx context.Context, nodes *namespaces.Cluster, client kubernetes.Interface) (*Platform, error) {
		ec2, err := platforms.StartEC2(ctx, anyPort(nodes), os.Stderr)
		if err != nil {
			return nil, err
		}
		return &Platform{
			Fleet: rig.Fleet{
				Addresses: []string{platforms.EC2Address}, Username: platforms.Username, Password: platforms.Password,
				Env: []corev1.EnvVar{{Name: "AWS_ENDPOINT_URL", Value: ec2.URL}, {Name: "AWS_EC2_METADATA_DISABLED", Value: "true"}},
			},
			nodes: nodes, simulator: ec2, ids: map[string]string{}, close: ec2.Close,
			create: func(ctx context.Context, name string) (string, error) {
				ids, err := ec2.Launch(ctx, like, 1)
				if err != nil {
					return "", err
				}
				patch := fmt.Appendf(nil, `{"spec": {"providerID": %q}}`, platforms.ProviderID(ids[0]))
				_, err = client.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
				return ids[0], err
			},
		}, nil
	}
}

func anyPort(nodes *namespaces.Cluster) string {
	return netip.AddrPortFrom(nodes.Address(), 0).String()
}

// Add makes a running node one of the platform's machines.
func (p *Platform) Add(ctx context.Context, node string) error {
	id, err := p.create(ctx, node)
	if err != nil {
		return err
	}
	p.ids[node] = id
	p.simulator.OnChange(id, func(state platforms.State) {
		err := p.follow(context.WithoutCancel(ctx), node, state)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.commands = append(p.commands, provider.PowerCommand{Time: time.Now(), Node: node, On: state == platforms.Running})
		p.errs = append(p.errs, err)
	})
	return nil
}

func (p *Platform) follow(ctx context.Context, node string, state platforms.State) error {
	switch powered := p.nodes.Powered(node); {
	case state == platforms.Suspended:
		return p.nodes.Freeze(ctx, node)
	case state == platforms.Running && powered:
		return p.nodes.Thaw(ctx, node)
	case state == platforms.Running:
		return p.nodes.PowerOn(ctx, node)
	case powered:
		return p.nodes.PowerOff(ctx, node)
	default:
		return nil
	}
}

// Address returns that of a node's machine, as a FenceDevice names it.
func (p *Platform) Address(node string) string { return p.Fleet.Addresses[0] + "/" + p.ids[node] }

// Switch acts as the platform's administrator.
func (p *Platform) Switch(ctx context.Context, node string, to platforms.State) error {
	return p.simulator.Switch(ctx, p.ids[node], to)
}

// PowerOff stops a node's machine.
func (p *Platform) PowerOff(ctx context.Context, node string) error {
	return p.Switch(ctx, node, platforms.Stopped)
}

// PowerOn starts or resumes it.
func (p *Platform) PowerOn(ctx context.Context, node string) error {
	return p.Switch(ctx, node, platforms.Running)
}

// Commands returns every switching, whoever asked for it. Its time is that from which the platform reported it.
func (p *Platform) Commands() []provider.PowerCommand {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.commands)
}

// Stop ends the simulator, and leaves the nodes as they are. The error reports any switching that had failed.
func (p *Platform) Stop() error {
	err := p.close()
	p.mu.Lock()
	defer p.mu.Unlock()
	return errors.Join(append(p.errs, err)...)
}
