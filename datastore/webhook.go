package datastore

import (
	"context"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/unmoor-io/unmoor/types/cluster"
)

// readWebhooks takes a webhook's matchConditions to match, since only the API server can evaluate them.
func (r *preflightReader) readWebhooks(ctx context.Context, pod cluster.Workload, p *cluster.Preflight) error {
	hooks, err := once(r, "", "", func() ([]admissionv1.ValidatingWebhook, error) { return r.webhooksOnPodCreation(ctx) })
	if err != nil {
		return err
	}
	namespace := r.store.LabelsOfNamespace(pod.Namespace)
	for _, hook := range hooks {
		inScope := cluster.SelectorOf(hook.NamespaceSelector).Matches(namespace)
		if !inScope || !cluster.SelectorOf(hook.ObjectSelector).Matches(labels.Set(p.Pod.Labels)) {
			continue
		}
		service := hook.ClientConfig.Service
		endpoints, err := once(r, service.Namespace, service.Name, func() (*discoveryv1.EndpointSliceList, error) {
			return r.kube.DiscoveryV1().EndpointSlices(service.Namespace).
				List(ctx, metav1.ListOptions{LabelSelector: labels.Set{discoveryv1.LabelServiceName: service.Name}.String()})
		})
		if err != nil {
			return err
		}
		// A Service that has no slice at all is a name for something outside the cluster.
		if len(endpoints.Items) > 0 {
			p.Webhooks = append(p.Webhooks, cluster.Webhook{Name: hook.Name, Nodes: nodesOfReady(endpoints)})
		}
	}
	return nil
}

func nodesOfReady(list *discoveryv1.EndpointSliceList) (nodes []string) {
	for _, slice := range list.Items {
		for _, endpoint := range slice.Endpoints {
			if ptr.Deref(endpoint.Conditions.Ready, true) {
				nodes = append(nodes, ptr.Deref(endpoint.NodeName, ""))
			}
		}
	}
	return nodes
}

// webhooksOnPodCreation lists those that fail closed and are behind a Service, the mutating ones in the form of the others.
func (c *Client) webhooksOnPodCreation(ctx context.Context) (hooks []admissionv1.ValidatingWebhook, _ error) {
	validating, err := c.kube.AdmissionregistrationV1().ValidatingWebhookConfigurations().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	mutating, err := c.kube.AdmissionregistrationV1().MutatingWebhookConfigurations().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, configuration := range validating.Items {
		hooks = append(hooks, configuration.Webhooks...)
	}
	for _, configuration := range mutating.Items {
		for _, h := range configuration.Webhooks {
			hooks = append(hooks, admissionv1.ValidatingWebhook{
				Name: h.Name, ClientConfig: h.ClientConfig, Rules: h.Rules, FailurePolicy: h.FailurePolicy,
				NamespaceSelector: h.NamespaceSelector, ObjectSelector: h.ObjectSelector,
			})
		}
	}
	return slices.DeleteFunc(hooks, func(h admissionv1.ValidatingWebhook) bool {
		failsOpen := ptr.Deref(h.FailurePolicy, admissionv1.Fail) == admissionv1.Ignore
		return failsOpen || h.ClientConfig.Service == nil || !slices.ContainsFunc(h.Rules, coversPodCreation)
	}), nil
}

func coversPodCreation(rule admissionv1.RuleWithOperations) bool {
	return lists(rule.Operations, admissionv1.Create) && lists(rule.APIGroups, "") && lists(rule.APIVersions, "v1") &&
		lists(rule.Resources, "pods", "pods/*", "*/*") && ptr.Deref(rule.Scope, admissionv1.AllScopes) != admissionv1.ClusterScope
}

func lists[S ~string](values []S, wanted ...S) bool {
	return slices.ContainsFunc(values, func(value S) bool { return value == "*" || slices.Contains(wanted, value) })
}
