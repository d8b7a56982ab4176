// Package rbac lists the permissions that each of unmoor's components needs, and why.
package rbac

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// Scope is where a permission applies.
type Scope string

// The scopes.
const (
	ClusterWide  Scope = "cluster"
	OwnNamespace Scope = "own namespace"
	NodeLeases   Scope = Scope(corev1.NamespaceNodeLease)
)

// Permission is one RBAC rule, with its reason.
type Permission struct {
	Scope Scope
	Group string
	// Resource may have a subresource after a slash.
	Resource string
	// Name limits the rule to one object.
	Name  string
	Verbs []string
	Why   string
}

const (
	get     = "get"
	list    = "list"
	observe = "watch"
	create  = "create"
	update  = "update"
	amend   = "patch"
	remove  = "delete"

	storageGroup      = "storage.k8s.io"
	coordinationGroup = "coordination.k8s.io"
	admissionGroup    = "admissionregistration.k8s.io"
)

var ownGroup, addonsGroup = v1alpha1.GroupVersion.Group, cluster.CSIAddonsVersion.Group

// Manager lists all that the manager needs. The check at start-up, the
// installed roles and their reference all come from it.
var Manager = slices.Concat(loops, deviceSets, preflightReads)

// deviceSets stands apart from loops because the commands can do without the sets.
var deviceSets = []Permission{
	{OwnNamespace, ownGroup, v1alpha1.DeviceSetsResource, "", []string{list, observe}, "Learn where to look for the nodes' machines."},
	{OwnNamespace, ownGroup, v1alpha1.DeviceSetsResource + "/status", "", []string{update}, "Say which addresses and nodes are unmatched."},
	{OwnNamespace, ownGroup, v1alpha1.DevicesResource, "", []string{create, remove}, "Keep a device for each node that a set finds."},
	{OwnNamespace, "", "configmaps", types.DeviceSetsConfigMap, []string{list, observe}, "Read the sets in the chart's values."},
	{OwnNamespace, ownGroup, v1alpha1.DeviceSetsResource, "", []string{create, update, remove}, "Keep the sets that the chart declares."},
}

var loops = []Permission{
	{
		ClusterWide, "", "nodes", "", []string{get, list, observe, amend},
		"See which nodes are down, and set and lift unmoor's taint and cordon. End a maintenance when its time is up.",
	},
	{
		ClusterWide, "", "nodes/status", "", []string{amend},
		"Remove freed volumes from `volumesInUse`, and put them back when the node returns.",
	},
	{
		ClusterWide, "", "pods", "", []string{get, list, observe, remove},
		"Find a down node's pods and delete the chosen ones, delete a pod that needs a remount, and read the pod that a request names.",
	},
	{ClusterWide, "", "pods/status", "", []string{amend}, "Mark a pod Failed before deleting it, and set the readiness gate."},
	{
		ClusterWide, "", "persistentvolumeclaims", "", []string{list, observe, amend},
		"Follow a pod's claims to its volumes, and note on a claim that its remount request was accepted.",
	},
	{ClusterWide, "", "persistentvolumes", "", []string{list, observe}, "Learn each volume's driver, access and topology."},
	{ClusterWide, storageGroup, "csidrivers", "", []string{list, observe}, "Learn whether a driver attaches volumes."},
	{
		ClusterWide, storageGroup, "storageclasses", "", []string{list, observe},
		"Read the annotation that gives a class's volumes their fencing method.",
	},
	{
		ClusterWide, storageGroup, "volumeattachments", "", []string{get, list, observe, amend, remove},
		"Add and remove unmoor's finalizer, detach a down node's volumes, and retry a failed detach.",
	},
	{ClusterWide, addonsGroup, "networkfences", "", []string{list, observe, create, amend, remove}, "Create and lift network fences."},
	{ClusterWide, addonsGroup, "networkfenceclasses", "", []string{list, observe}, "Learn which storage systems a driver can fence."},
	{ClusterWide, addonsGroup, "csiaddonsnodes", "", []string{list, observe}, "Learn each node's addresses on the storage network."},
	{
		ClusterWide, "apps", "replicasets", "", []string{list, observe},
		"Read a ReplicaSet's veto, and check its own controller against the blacklist.",
	},
	{ClusterWide, "apps", "deployments", "", []string{list, observe}, readVeto},
	{ClusterWide, "apps", "statefulsets", "", []string{list, observe}, readVeto},
	{ClusterWide, "apps", "daemonsets", "", []string{list, observe}, readVeto},
	{ClusterWide, "batch", "jobs", "", []string{list, observe}, "Read a Job's veto, and check its own controller against the blacklist."},
	{ClusterWide, "batch", "cronjobs", "", []string{list, observe}, readVeto},
	{ClusterWide, "", "replicationcontrollers", "", []string{list, observe}, readVeto},
	{ClusterWide, "", "namespaces", "", []string{list, observe}, readVeto},
	{ClusterWide, "events.k8s.io", "events", "", []string{create, amend}, "Report decisions on pods, nodes and Settings, and count repeats."},
	{
		ClusterWide, ownGroup, v1alpha1.NodeFailoversResource, "", []string{list, observe, create, remove},
		"Keep a record of each outage until its retention ends.",
	},
	{ClusterWide, ownGroup, v1alpha1.NodeFailoversResource + "/status", "", []string{update}, "Write each step down before taking it."},
	{
		ClusterWide, ownGroup, v1alpha1.RequestsResource, "", []string{list, observe, remove},
		"Queue requests, and delete them after their TTL.",
	},
	{ClusterWide, ownGroup, v1alpha1.RequestsResource + "/status", "", []string{update}, "Admit requests, and say which container to stop."},
	{
		ClusterWide, ownGroup, v1alpha1.WatchdogsResource, "", []string{get, list, observe, create, update, remove},
		"Tell each agent whether to arm its watchdog, and revoke the lease of a node that is down.",
	},
	{NodeLeases, coordinationGroup, "leases", "", []string{get, list, observe}, "Follow the nodes' heartbeats."},
	{
		OwnNamespace, ownGroup, v1alpha1.SettingsResource, "", []string{list, observe, create, update},
		"Read Settings, create missing ones, and apply the ConfigMap.",
	},
	{OwnNamespace, ownGroup, v1alpha1.SettingsResource + "/status", "", []string{update}, "Say how each value was understood."},
	{
		OwnNamespace, ownGroup, v1alpha1.DevicesResource, "", []string{get, list, observe},
		"Learn how to power each node off, and check that again just before a command.",
	},
	{OwnNamespace, ownGroup, v1alpha1.DevicesResource, "", []string{amend}, "Keep a device by a finalizer while its machine is off."},
	{
		OwnNamespace, ownGroup, v1alpha1.DevicesResource + "/status", "", []string{update},
		"Say whether each device is Ready, and how its test ended.",
	},
	{
		OwnNamespace, "", "secrets", "", []string{get, list, observe},
		"Read the devices' credentials, and notice when they change. Only the Secrets that a device or a set names are read in full.",
	},
	{OwnNamespace, "", "configmaps", types.DefaultSettingConfigMap, []string{get, list, observe}, "Read the default-setting ConfigMap."},
	{
		OwnNamespace, "", "configmaps", "", []string{create},
		"Create the ConfigMap that remembers the Settings. RBAC cannot limit `create` by name.",
	},
	{
		OwnNamespace, "", "configmaps", types.LastSettingsConfigMap, []string{get, list, observe, update},
		"Remember each Setting, so that deleting it never allows more.",
	},
	{OwnNamespace, "", "services", "", []string{create}, "Create the metrics Service. RBAC cannot limit `create` by name."},
	{
		OwnNamespace, "", "services", types.MetricsService, []string{list, observe, update, remove},
		"Maintain the metrics Service, and delete it when its setting is off.",
	},
	{OwnNamespace, coordinationGroup, "leases", "", []string{create}, "Create the leader Lease."},
	{
		OwnNamespace, coordinationGroup, "leases", types.LeaderLease, []string{get, update},
		"Elect a leader, publish its problems for `status`, and check that the API server answers.",
	},
}

// preflightReads tell whether a pod would be replaced. The commands can do without them.
var preflightReads = []Permission{
	{ClusterWide, storageGroup, "csinodes", "", []string{list, observe}, "Learn which drivers each node has, and how many volumes fit."},
	{ClusterWide, "apps", "statefulsets", "", []string{get}, readController},
	{ClusterWide, "apps", "replicasets", "", []string{get}, readController},
	{ClusterWide, "batch", "jobs", "", []string{get}, readController},
	{ClusterWide, "", "resourcequotas", "", []string{list}, readAdmission},
	{ClusterWide, "", "limitranges", "", []string{list}, readAdmission},
	{ClusterWide, admissionGroup, "validatingwebhookconfigurations", "", []string{list}, readWebhooks},
	{ClusterWide, admissionGroup, "mutatingwebhookconfigurations", "", []string{list}, readWebhooks},
	{ClusterWide, "discovery.k8s.io", "endpointslices", "", []string{list}, "Learn whether such a webhook runs on a healthy node."},
	{ClusterWide, "", "configmaps", "", []string{get}, readDependency},
	{ClusterWide, "", "serviceaccounts", "", []string{get}, readDependency},
	{ClusterWide, "scheduling.k8s.io", "priorityclasses", "", []string{get}, readDependency},
	{ClusterWide, "node.k8s.io", "runtimeclasses", "", []string{get}, readDependency},
	{ClusterWide, storageGroup, "storageclasses", "", []string{get}, readDependency},
	{ClusterWide, coordinationGroup, "leases", "", []string{list}, "Learn which pod is a driver's attacher."},
}

// Preflight lists all that the preflight of a pod needs. Its writes are dry runs.
func Preflight() []Permission {
	return append(slices.Clone(preflightReads),
		Permission{Scope: ClusterWide, Resource: "pods", Verbs: []string{get, remove}},
		Permission{Scope: ClusterWide, Resource: "pods/status", Verbs: []string{amend}})
}

const (
	readController = "Learn whether it would replace a pod."
	readAdmission  = "Learn whether a replacement would be admitted."
	readWebhooks   = "Learn which webhooks must answer before a replacement is admitted."
	readDependency = "See that one which a replacement needs still exists."
)

const readVeto = "Read the annotation that protects its pods."

// Agent lists all that the agent needs.
var Agent = []Permission{
	{ClusterWide, "", "pods", "", []string{get}, "Read the hook of a pod that a request names. RBAC cannot limit this to one node."},
	{ClusterWide, ownGroup, v1alpha1.RequestsResource, "", []string{list, observe}, "Watch its own node's requests."},
	{
		ClusterWide, ownGroup, v1alpha1.RequestsResource + "/status", "", []string{update},
		"Report a stop. An admission policy limits this to its own node's requests.",
	},
}

// Watchdog lists what the agent needs besides, where watchdogs are turned on.
var Watchdog = []Permission{
	{
		ClusterWide, ownGroup, v1alpha1.WatchdogsResource, "", []string{get, list, observe},
		"Learn whether to arm its node's watchdog, and which leases are revoked.",
	},
	{
		ClusterWide, ownGroup, v1alpha1.WatchdogsResource + "/status", "", []string{update},
		"Say that it is armed, and which leases have run out. An admission policy limits this to its own node.",
	},
}

// Cleanup lists all that `unmoor cleanup` needs: the manager's reads, and these writes.
var Cleanup = append(Reads(),
	Permission{ClusterWide, "", "nodes", "", []string{amend}, "Lift the failed-over taint."},
	Permission{ClusterWide, storageGroup, "volumeattachments", "", []string{amend}, "Remove unmoor's finalizer."},
	Permission{ClusterWide, addonsGroup, "networkfences", "", []string{amend, remove}, "Lift unmoor's network fences."},
	Permission{ClusterWide, ownGroup, v1alpha1.WatchdogsResource, "", []string{"deletecollection"}, "Disarm the watchdogs."},
	Permission{OwnNamespace, ownGroup, v1alpha1.DevicesResource, "", []string{amend}, "Remove unmoor's finalizer."},
	Permission{OwnNamespace, "apps", "deployments", types.ManagerDeployment, []string{get}, "See whether the manager is running."},
	Permission{OwnNamespace, "apps", "deployments/scale", types.ManagerDeployment, []string{amend}, "Stop the manager."},
	Permission{OwnNamespace, coordinationGroup, "leases", "", []string{create}, "Create the leader Lease if no manager ever ran."},
	Permission{
		OwnNamespace, coordinationGroup, "leases", types.LeaderLease, []string{update},
		"Hold the leader Lease, so that no manager acts meanwhile.",
	},
	Permission{OwnNamespace, "", "configmaps", types.LastSettingsConfigMap, []string{remove}, "Delete the ConfigMap that the manager made."},
	Permission{OwnNamespace, "", "services", types.MetricsService, []string{remove}, "Delete the metrics Service that the manager made."},
)

// Drill lists what `unmoor drill` needs. If the managers have image pull Secrets, it also copies those.
var Drill = []Permission{
	{ClusterWide, storageGroup, "storageclasses", "", []string{get, create, remove}, "Make a scratch copy of the class."},
	{ClusterWide, storageGroup, "csinodes", "", []string{list}, "Learn whether its provisioner is a CSI driver."},
	{ClusterWide, storageGroup, "csidrivers", "", []string{list}, "Learn whether that driver attaches volumes."},
	{ClusterWide, "", "nodes", "", []string{get}, "Check the node that you name."},
	{ClusterWide, "", "namespaces", "", []string{create, remove}, "Create and delete the scratch namespace."},
	{ClusterWide, "", "persistentvolumeclaims", "", []string{create}, "Create the claim."},
	{ClusterWide, "", "pods", "", []string{create, get}, "Run the pod that writes."},
	{ClusterWide, "", "pods/log", "", []string{get}, "Learn whether its writes succeed."},
	{ClusterWide, "", "events", "", []string{list}, "Say why it does not start."},
	{ClusterWide, "", "persistentvolumes", "", []string{list}, "Find the new volume, and see it go."},
	{ClusterWide, storageGroup, "volumeattachments", "", []string{get, amend, remove}, "Detach it."},
	{OwnNamespace, "apps", "deployments", types.ManagerDeployment, []string{get}, "Learn the managers' image."},
	{OwnNamespace, ownGroup, v1alpha1.SettingsResource, "", []string{list}, "Learn the volume's present method."},
	{OwnNamespace, "", "configmaps", types.DefaultSettingConfigMap, []string{get}, "Learn the volume's present method."},
	{OwnNamespace, "", "configmaps", types.LastSettingsConfigMap, []string{get}, "Learn the volume's present method."},
}

// Reads lists what a command needs to fill a Store and take live snapshots.
func Reads() []Permission {
	var reads []Permission
	for _, p := range loops {
		// Only the manager reads these live.
		onlyManagerGets := slices.Contains([]string{"pods", "configmaps", v1alpha1.DevicesResource}, p.Resource)
		p.Verbs = slices.DeleteFunc(slices.Clone(p.Verbs), func(verb string) bool {
			needed := verb == list || verb == observe || (verb == get && !onlyManagerGets)
			return !needed
		})
		if len(p.Verbs) > 0 && p.Resource != "secrets" {
			reads = append(reads, p)
		}
	}
	return reads
}

// Rules returns the permissions of one scope as RBAC rules.
func Rules(permissions []Permission, scope Scope) []rbacv1.PolicyRule {
	var rules []rbacv1.PolicyRule
	for _, p := range permissions {
		if p.Scope == scope {
			rules = append(rules, rbacv1.PolicyRule{
				APIGroups:     []string{p.Group},
				Resources:     []string{p.Resource},
				ResourceNames: strings.Fields(p.Name),
				Verbs:         p.Verbs,
			})
		}
	}
	return rules
}

// ReadOnly lists what the commands that only look need.
func ReadOnly() []Permission {
	return slices.DeleteFunc(Reads(), func(p Permission) bool {
		return p.Resource == "services" || p.Resource == v1alpha1.RequestsResource
	})
}

// Review lists what LiveReview needs. It is granted only where metrics ask for a token.
var Review = []Permission{
	{ClusterWide, "authentication.k8s.io", "tokenreviews", "", []string{create}, "Learn whose token a scrape carries."},
	{ClusterWide, "authorization.k8s.io", "subjectaccessreviews", "", []string{create}, "Learn whether they may get `/metrics`."},
}
