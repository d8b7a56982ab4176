package simulation

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/unmoor-io/unmoor/controller/nodewatchdog"
	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// This file has a manager's dealings with NodeWatchdogs, and runs the real loop that writes their specs.

func (m *manager) startSpecLoop() {
	r := &nodewatchdog.Reconciler{
		Cluster: store{m}, Nodes: labels.Everything(), TopologyKey: rackLabel,
		Wake: func(key string) { m.specs[key].wake() }, Emit: func(datastore.Event) {},
	}
	r.Watch(m.Builder, store{m})
	m.specs = map[string]*work{}
	for _, key := range append([]string{nodewatchdog.VotersKey}, m.names...) {
		m.specs[key] = m.newWork(key, func(ctx context.Context, key string) (time.Duration, error) {
			// The loop sets no deadline of its own, so this is the API server's.
			ctx, cancel := context.WithTimeout(ctx, time.Minute)
			defer cancel()
			return r.Reconcile(ctx, key)
		})
	}
}

func versionOf(meta metav1.ObjectMeta) cluster.Meta {
	return cluster.Meta{UID: meta.UID, ResourceVersion: meta.ResourceVersion}
}

func (c store) CreateWatchdog(ctx context.Context, w *v1alpha1.NodeWatchdog) error {
	real := func(to *datastore.Client) error { return to.CreateWatchdog(ctx, w) }
	return c.ask(ctx, "create NodeWatchdog "+w.Name, real, func(*request) error {
		if c.watchdogs.get(w.Name) != nil {
			return errExists
		}
		c.watchdogs.put(v1alpha1.NodeWatchdog{Spec: w.Spec, ObjectMeta: metav1.ObjectMeta{
			Name: w.Name, UID: c.newMeta("").UID, CreationTimestamp: metav1.NewTime(c.wall().Truncate(time.Second)),
		}})
		return nil
	})
}

func (c store) writeWatchdog(
	ctx context.Context, verb string, w *v1alpha1.NodeWatchdog,
	real func(*datastore.Client) error, effect func(*request, *v1alpha1.NodeWatchdog),
) error {
	meta := func(w *v1alpha1.NodeWatchdog) cluster.Meta { return versionOf(w.ObjectMeta) }
	return errorOf(change(ctx, c, verb+" NodeWatchdog "+w.Name, c.watchdogs, w, meta, real,
		func(r *request, stored *v1alpha1.NodeWatchdog) *v1alpha1.NodeWatchdog {
			effect(r, stored)
			return stored
		}))
}

func (c store) SaveWatchdogSpec(ctx context.Context, w *v1alpha1.NodeWatchdog) error {
	real := func(to *datastore.Client) error {
		return to.SaveWatchdogSpec(ctx, &v1alpha1.NodeWatchdog{ObjectMeta: w.ObjectMeta})
	}
	return c.writeWatchdog(ctx, "save", w, real, func(r *request, stored *v1alpha1.NodeWatchdog) {
		revokes := w.Revoked() && !stored.Revoked()
		if revokes {
			c.raceRevocation(w.Name)
		}
		saved := c.watchdogs.update(stored, func(stored *v1alpha1.NodeWatchdog) { stored.Spec = w.Spec })
		c.note("  %s", watchdogSummary{saved})
		c.countIf(revocationWithdrawn, stored.Revoked() && !saved.Revoked())
		if revokes {
			c.checkRevocation(r, saved)
		}
	})
}

func (c store) DeleteWatchdog(ctx context.Context, w *v1alpha1.NodeWatchdog) error {
	return c.writeWatchdog(ctx, "delete", w, func(to *datastore.Client) error { return to.DeleteWatchdog(ctx, w) },
		func(_ *request, stored *v1alpha1.NodeWatchdog) { c.watchdogs.remove(stored) })
}

// watchdogSummary is a NodeWatchdog in one line of a trace.
type watchdogSummary struct{ *v1alpha1.NodeWatchdog }

func (w watchdogSummary) String() string {
	voters := func(terms v1alpha1.LeaseTerms) (names []string) {
		for _, v := range terms.Voters {
			names = append(names, fmt.Sprintf("%s:%.4s", v.NodeName, v.Key))
		}
		return names
	}
	text := fmt.Sprintf("needed=%t voters=%v; %s boot=%s expired=%.4s",
		w.Spec.Needed, voters(w.Spec.LeaseTerms), w.Status.State, w.Status.BootID, w.Status.ExpiredLeases)
	if l := w.Status.Lease; l != nil {
		text += fmt.Sprintf(" lease=%.4s%v revoked=%t", l.Key, voters(l.LeaseTerms), w.Revoked())
	}
	return text + " " + w.Status.Message
}
