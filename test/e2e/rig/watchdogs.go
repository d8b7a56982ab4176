package rig

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apitypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// AgentNamespace is for the agents, which cannot meet the Pod Security level of Namespace.
const AgentNamespace = "failover-agents"

const agentDaemonSet = "unmoor-agent"

// WatchdogFlags are Install's for agents that feed that device. The test nodes count as virtual machines.
func WatchdogFlags(device string) []string {
	return []string{"--set", "agent.enabled=true,agent.namespace=" + AgentNamespace +
		",agent.watchdog.enabled=true,agent.watchdog.allowUnreliable=true,agent.watchdog.device=" + device}
}

// Watchdogs returns the NodeWatchdogs by their nodes' names.
func (r *Rig) Watchdogs(ctx context.Context) (map[string]*v1alpha1.NodeWatchdog, error) {
	var all v1alpha1.NodeWatchdogList
	err := list(ctx, r.Dynamic.Resource(v1alpha1.GroupVersion.WithResource(v1alpha1.WatchdogsResource)), &all)
	byNode := map[string]*v1alpha1.NodeWatchdog{}
	for _, watchdog := range all.Items {
		byNode[watchdog.Name] = &watchdog
	}
	return byNode, err
}

// Watchdog returns a node's NodeWatchdog.
func (r *Rig) Watchdog(ctx context.Context, node string) (*v1alpha1.NodeWatchdog, error) {
	all, err := r.Watchdogs(ctx)
	if err == nil && all[node] == nil {
		return nil, fmt.Errorf("%s has no NodeWatchdog", node)
	}
	return all[node], err
}

// WatchdogsAre holds while those nodes' NodeWatchdogs have that state.
func (r *Rig) WatchdogsAre(state v1alpha1.WatchdogState, nodes ...string) await.Condition {
	return func(ctx context.Context) error {
		for _, node := range nodes {
			watchdog, err := r.Watchdog(ctx, node)
			if err != nil {
				return err
			}
			if watchdog.Status.State != state {
				return fmt.Errorf("the watchdog of %s is %q: %s", node, watchdog.Status.State, watchdog.Status.Message)
			}
		}
		return nil
	}
}

// Armed holds while the node has a lease with that timeout which nobody is about to replace.
func (r *Rig) Armed(node string, timeout time.Duration) await.Condition {
	return await.All(r.WatchdogsAre(v1alpha1.WatchdogArmed, node), func(ctx context.Context) error {
		all, err := r.Watchdogs(ctx)
		if err != nil {
			return err
		}
		own := all[node]
		if own == nil || own.Status.Lease == nil || own.LeaseRevocation() != nil {
			return fmt.Errorf("%s has no lease, or a revoked one", node)
		}
		live, err := r.Client.CoreV1().Nodes().Get(ctx, node, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if boot := live.Status.NodeInfo.BootID; own.Status.BootID != boot {
			return fmt.Errorf("%s is in boot %s, and its agent in %s", node, boot, own.Status.BootID)
		}
		terms := own.Status.Lease.LeaseTerms
		if terms.SelfFenceTimeout.Duration != timeout || !reflect.DeepEqual(terms, own.Spec.LeaseTerms) {
			return fmt.Errorf("%s has the terms %v, and is asked for %v", node, terms, own.Spec.LeaseTerms)
		}
		for _, voter := range terms.Voters {
			if agent := all[voter.NodeName]; agent == nil || agent.Status.Voter == nil || *agent.Status.Voter != voter {
				return fmt.Errorf("the voter of %s on %s has ended", node, voter.NodeName)
			}
		}
		return nil
	})
}

// RestartAgents begins a rollout, as kubectl rollout restart does.
func (r *Rig) RestartAgents(ctx context.Context) error {
	patch := fmt.Appendf(nil, `{"spec": {"template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": %q}}}}}`,
		time.Now().Format(time.RFC3339Nano))
	_, err := r.Client.AppsV1().DaemonSets(AgentNamespace).Patch(ctx, agentDaemonSet, apitypes.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// AgentsRolledOut holds while every worker has a ready agent of the latest revision, and there is no other.
func (r *Rig) AgentsRolledOut(ctx context.Context) error {
	set, err := r.Client.AppsV1().DaemonSets(AgentNamespace).Get(ctx, agentDaemonSet, metav1.GetOptions{})
	if err != nil {
		return err
	}
	workers := len(r.Provider.Workers())
	if s := set.Status; s.ObservedGeneration != set.Generation || int(s.UpdatedNumberScheduled) != workers || int(s.NumberReady) != workers {
		return fmt.Errorf("of %d agents, %d are up to date and %d are ready", workers, s.UpdatedNumberScheduled, s.NumberReady)
	}
	pods, err := r.Agents(ctx)
	if err == nil && (len(pods) != workers || slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return !PodReady(&pod) })) {
		return fmt.Errorf("the agents have %d pods, and not just %d that are ready", len(pods), workers)
	}
	return err
}

// NoAgents holds once their last pod has gone.
func (r *Rig) NoAgents(ctx context.Context) error {
	pods, err := r.Agents(ctx)
	if err == nil && len(pods) > 0 {
		return fmt.Errorf("agent %s is left", pods[0].Name)
	}
	return err
}

// Agents returns the pods in AgentNamespace.
func (r *Rig) Agents(ctx context.Context) ([]corev1.Pod, error) {
	pods, err := r.Client.CoreV1().Pods(AgentNamespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return pods.Items, nil
}
