package simulation

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const (
	guardedNamespace = "guarded"
	defaultDelay     = 15 * time.Second
)

// config is what the administrator has really set. The managers get it as stored text.
type config struct {
	cluster.Meta
	policy              settings.DeletionPolicy
	trigger             settings.Trigger
	methods             [drivers]settings.Method
	delay               time.Duration
	maxWait, escalation time.Duration
	// selfFence is 0 for the default.
	selfFence       time.Duration
	maxDown         int
	controllerOwned bool
	// banNamespace lists guardedNamespace, and banDeployments that kind.
	banNamespace, banDeployments bool
	// typo makes the namespace blacklist unreadable.
	typo           bool
	dryRun, paused bool
}

func (w *world) config() *config { return w.configs.all[0] }

func (w *world) configure(change func(*config)) {
	w.note("settings: %s", w.configs.update(w.config(), change))
}

func (w *world) randomConfig() config {
	c := config{
		policy: pick(&w.clock,
			settings.DeleteBothAndAnnotated, settings.DeleteBothAndAnnotated,
			settings.DeleteBoth, settings.DeleteBoth, settings.DeleteBoth,
			settings.DeleteStatefulSetPod, settings.DeleteDeploymentPod),
		trigger: pick(&w.clock, settings.PodTerminating, settings.NodeNotReady, settings.NodeNotReady, settings.HeartbeatLost),
		delay:   pick(&w.clock, defaultDelay, defaultDelay, 0), maxWait: pick(&w.clock, 0, 0, 5*time.Second), maxDown: pick(&w.clock, 1, 2, 2),
		escalation:      pick(&w.clock, 0, 10*time.Second, 10*time.Second),
		controllerOwned: w.chance(25), banNamespace: w.chance(30), banDeployments: w.chance(10), dryRun: w.chance(5),
	}
	for d := range drivers {
		// Only true entries: a wrong one is the administrator's way to two writers.
		if c.methods[d] = d.bestMethod(); w.chance(5) {
			c.methods[d] = settings.NodeOff
		}
	}
	return c
}

// stored leaves out what has its default value.
func (c *config) stored() (stored cluster.StoredSettings) {
	add := func(wanted bool, name settings.Name, value string) {
		if wanted {
			stored.Settings = append(stored.Settings, &v1alpha1.Setting{
				ObjectMeta: metav1.ObjectMeta{Name: string(name)},
				Value:      []byte(strconv.Quote(value)),
			})
		}
	}
	var entries []string
	for d := range drivers {
		if c.methods[d] != settings.NodeOff {
			entries = append(entries, d.String()+"="+string(c.methods[d]))
		}
	}
	add(true, settings.NamePolicy, string(c.policy))
	add(true, settings.NameDriverFencing, strings.Join(entries, ","))
	add(c.trigger != settings.PodTerminating, settings.NameTrigger, string(c.trigger))
	add(c.delay != defaultDelay, settings.NameNodeDownDelay, c.delay.String())
	add(c.maxWait != 0, settings.NameMaxTerminationWait, c.maxWait.String())
	add(true, settings.NameFenceEscalationDelay, c.escalation.String())
	add(true, settings.NameRebootGrace, rebootGrace.String())
	add(true, settings.NameLiveNodeDelay, liveNodeDelay.String())
	add(c.selfFence != 0, settings.NameSelfFenceTimeout, c.selfFence.String())
	add(c.maxDown != 1, settings.NameMaxDownNodes, strconv.Itoa(c.maxDown))
	add(c.controllerOwned, settings.NameControllerOwned, "true")
	add(c.banNamespace && !c.typo, settings.NameNamespaceBlacklist, guardedNamespace)
	add(c.typo, settings.NameNamespaceBlacklist, "guarded/")
	add(c.banDeployments, settings.NameControllerBlacklist, "Deployment")
	add(c.dryRun, settings.NameDryRun, "true")
	add(c.paused, settings.NamePaused, "true")
	return stored
}

func (c *config) String() string {
	var parts []string
	for _, setting := range c.stored().Settings {
		parts = append(parts, fmt.Sprintf("%s=%s", setting.Name, setting.Value))
	}
	return strings.Join(parts, " ")
}

// vetoes and allows restate the documented rules, and share no code with the policy.
func (c *config) vetoes(pod *cluster.Pod, owner *workload) bool {
	banned := (c.banNamespace && pod.Namespace == guardedNamespace) || (c.banDeployments && owner.kind == deployment)
	return c.typo || pod.AllowDeletion == cluster.AllowDeletionFalse || banned
}

func (c *config) allows(pod *cluster.Pod, owner *workload) bool {
	annotated := pod.AllowDeletion == cluster.AllowDeletionTrue && c.policy == settings.DeleteBothAndAnnotated
	return !c.vetoes(pod, owner) && (annotated || c.covers(owner.kind))
}

func (c *config) covers(k kind) bool {
	both := c.policy == settings.DeleteBoth || c.policy == settings.DeleteBothAndAnnotated
	switch k {
	case statefulSet:
		return c.controllerOwned || both || c.policy == settings.DeleteStatefulSetPod
	case deployment:
		return c.controllerOwned || both || c.policy == settings.DeleteDeploymentPod
	default:
		return c.controllerOwned && k == operator
	}
}
