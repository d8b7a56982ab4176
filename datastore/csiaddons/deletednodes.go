package csiaddons

import (
	"maps"
	"sync"
	"time"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/types/cluster"
)

// deletedNodes keeps the Sources of Nodes that are gone, because a cloud deletes the Node of a dead machine before it has a record.
type deletedNodes struct {
	mu     sync.Mutex
	byName map[string]deletedNode
}

type deletedNode struct {
	sources cluster.Sources
	at      time.Time
}

func (s *Store) rememberDeleted(change cache.Change[cluster.Node]) {
	if change.Old == nil || change.New != nil {
		return
	}
	s.deleted.mu.Lock()
	defer s.deleted.mu.Unlock()
	maps.DeleteFunc(s.deleted.byName, func(_ string, n deletedNode) bool { return time.Since(n.at) > vanishedFor })
	s.deleted.byName[change.Old.Name] = deletedNode{change.Old.Sources, time.Now()}
}

func (s *Store) lastSources(name string) cluster.Sources {
	if node := s.nodes.Get(name); node != nil {
		return node.Sources
	}
	s.deleted.mu.Lock()
	defer s.deleted.mu.Unlock()
	return s.deleted.byName[name].sources
}
