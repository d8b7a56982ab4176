//go:build linux

package kind

import (
	"fmt"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/unmoor-io/unmoor/test/e2e/provider"
)

// The patches are in kubeadm's v1beta3, which Kind uses for Kubernetes 1.34.
const (
	// The data is thrown away, and a slow disk must not delay heartbeats. With one
	// control plane, an election could only be lost to a busy machine.
	controlPlanePatch = `kind: ClusterConfiguration
etcd: {local: {extraArgs: {unsafe-no-fsync: "true"}}}
controllerManager: {extraArgs: {leader-elect: "false"}}
scheduler: {extraArgs: {leader-elect: "false"}}
`
	shortTimersPatch = `kind: ClusterConfiguration
apiServer:
  extraArgs: {default-not-ready-toleration-seconds: "2", default-unreachable-toleration-seconds: "2"}
controllerManager:
  extraArgs: {node-monitor-grace-period: 12s, node-monitor-period: 1s, pvclaimbinder-sync-period: 1s}
`
)

func clusterConfig(options provider.Options) *v1alpha4.Cluster {
	config := &v1alpha4.Cluster{
		Nodes:                []v1alpha4.Node{{Role: v1alpha4.ControlPlaneRole}},
		KubeadmConfigPatches: []string{controlPlanePatch},
	}
	for range options.Workers {
		config.Nodes = append(config.Nodes, v1alpha4.Node{
			Role:        v1alpha4.WorkerRole,
			ExtraMounts: []v1alpha4.Mount{{HostPath: options.Storage, ContainerPath: provider.StoragePath}},
		})
	}
	if options.ShortTimers {
		config.KubeadmConfigPatches = append(config.KubeadmConfigPatches, shortTimersPatch)
	}
	if timers := options.KubeletTimers(); timers != "" {
		config.KubeadmConfigPatches = append(config.KubeadmConfigPatches, "kind: KubeletConfiguration\n"+timers)
	}
	return config
}

// adaptToAssembledImage leaves out what that image lacks: Kind's network plugin,
// CoreDNS, iptables for kube-proxy, and the etcd that kubeadm expects.
func adaptToAssembledImage(config *v1alpha4.Cluster, etcdVersion string) {
	config.Networking.DisableDefaultCNI = true
	config.Networking.KubeProxyMode = v1alpha4.NFTablesProxyMode
	config.KubeadmConfigPatches = append(config.KubeadmConfigPatches,
		fmt.Sprintf("kind: ClusterConfiguration\netcd: {local: {imageTag: %s-0}}", etcdVersion),
		"kind: InitConfiguration\nskipPhases: [preflight, addon/coredns]\npatches: {directory: /kind/patches}",
		"kind: JoinConfiguration\nskipPhases: [preflight]",
	)
}
