package datastore

import (
	"context"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/types/cluster"
)

const (
	// SmallCluster is the number of nodes up to which reading every pod takes no time worth saving.
	SmallCluster = 100
	// parallelLists is high because a command may be far from its cluster.
	parallelLists = 32
)

// Excerpt is a read-only Store that holds, of the kinds that a large cluster has many of, only what a Question needs.
// It is for one goroutine.
//
// The API server cannot select two sorts of pod, so an Excerpt has them only if it has read every pod: one whose
// anti-affinity is against pods of another namespace, and one on a deleted node that no other object names.
type Excerpt struct {
	*Store
	// ReadsAllPodsUpTo is a number of nodes.
	ReadsAllPodsUpTo int

	// partial holds the caches that are filled in parts, and loaded the parts so far.
	partial []*cache.Feed
	loaded  parts
	// missed is for TakeMissedNodes.
	missed sets.Set[string]
	// changes is nil unless the Excerpt is kept current.
	changes *changes
}

// Question says what is to be known. Every Node, Lease and attachment always is.
type Question struct {
	// Nodes are those whose snapshots are wanted.
	Nodes []string
	// Placed are the same, but their snapshots also have the Peers that are found only by reading whole namespaces.
	Placed []string
	// UsageOf are the nodes whose usage is wanted.
	UsageOf []string
	// Pods are wanted with their references followed, and all the pods in Namespaces with their owners.
	Pods       []cluster.PodName
	Namespaces []string
}

// NewExcerpt prepares an Excerpt, which is empty until Start.
func NewExcerpt(c *Client, installed bool) *Excerpt {
	s := NewReadOnlyStore(c, installed)
	e := &Excerpt{Store: s, ReadsAllPodsUpTo: SmallCluster, loaded: parts{}, missed: sets.New[string]()}
	e.partial = []*cache.Feed{s.nodes.Feed, s.leases.Feed, s.attachments.Feed, s.pods.Feed, s.claims.Feed, s.volumes.Feed, s.namespaces.Feed}
	for _, owners := range s.owners {
		e.partial = append(e.partial, owners.Feed)
	}
	s.Drop(e.partial...)
	return e
}

// Start begins to fill the caches of the other kinds, which are kept current until the context ends.
func (e *Excerpt) Start(ctx context.Context) { go e.Run(ctx) }

// KeepCurrent makes each later Read begin by catching up with the cluster, from watches.
func (e *Excerpt) KeepCurrent() { e.changes = &changes{} }

// Read loads what the question needs and is not there yet. What is read may widen the question, so that is asked until it stays the same.
func (e *Excerpt) Read(ctx context.Context, ask func() Question) error {
	if err := e.catchUp(ctx); err != nil {
		return err
	}
	// No selector finds the nodes that are down, or the attachments of one node. These lists also fail
	// on an API server that is cut off from its storage, whose cache would answer the later ones.
	if err := e.load(ctx, e.loaded.missing(part{of: e.nodes.Feed}, part{of: e.leases.Feed}, part{of: e.attachments.Feed})); err != nil {
		return err
	}
	if err := e.WaitForSync(ctx); err != nil {
		return err
	}
	for {
		n := e.needsOf(ask())
		if len(n.parts) == 0 {
			// Above an owner of an operator's kind there may be more to read.
			e.readCustomOwners(ctx, n.followed, ownerReadLasts)
			if n = e.needsOf(ask()); len(n.parts) == 0 {
				return ctx.Err()
			}
		}
		if err := e.load(ctx, n.parts.merged(e.pods.Feed)); err != nil {
			return err
		}
	}
}

func (e *Excerpt) load(ctx context.Context, wanted parts) error {
	lists, ctx := errgroup.WithContext(ctx)
	lists.SetLimit(parallelLists)
	for p := range wanted {
		options := p.options()
		if p == (part{of: e.pods.Feed}) {
			options.Limit = podsPerPage
		}
		lists.Go(func() error { return p.of.Load(ctx, options) })
	}
	if err := lists.Wait(); err != nil {
		return err
	}
	maps.Copy(e.loaded, wanted)
	return nil
}

func (e *Excerpt) catchUp(ctx context.Context) error {
	if e.changes == nil {
		return nil
	}
	if e.changes.apply() {
		return nil
	}
	e.loaded = parts{}
	for _, f := range e.partial {
		f.Clear()
	}
	return e.changes.follow(ctx, e.partial)
}

// CachedSnapshot is the Store's, with surroundings that know only of the nodes whose pods have been read.
func (e *Excerpt) CachedSnapshot(node string) cluster.Snapshot {
	snapshot := e.Store.CachedSnapshot(node)
	snapshot.Around = partialSurroundings{surroundings{e.Store}, e}
	return snapshot
}

type partialSurroundings struct {
	surroundings
	excerpt *Excerpt
}

func (p partialSurroundings) UsageOf(node string) cluster.Usage {
	if e := p.excerpt; !e.loaded.cover(part{of: e.pods.Feed, node: node}) {
		e.missed.Insert(node)
		return cluster.Usage{}
	}
	return p.sumUp(node)
}

// TakeMissedNodes names the nodes whose usage was asked for since the last call, and whose pods have not been read.
func (e *Excerpt) TakeMissedNodes() []string {
	defer clear(e.missed)
	return sets.List(e.missed)
}

// deletedNodes lists the names that objects give for a node, and that no Node has.
func (e *Excerpt) deletedNodes() []string {
	return slices.DeleteFunc(e.CachedNodeNames(), func(name string) bool { return e.nodes.Get(name) != nil })
}
