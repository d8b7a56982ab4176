package bmc

import (
	"context"
	"slices"
	"sync"
	"time"
)

// Platform is a connection to one endpoint of a hypervisor or a cloud. Any number of goroutines may use it.
type Platform interface {
	// List returns every machine by its ID. A list may be cached, so its Power is only ever On or Unknown.
	List(ctx context.Context) (map[string]Reading, error)
	// Session sends no request, and needs no Close.
	Session(id string) Session
	Close()
}

// OnIf returns the Power for a list.
func OnIf(running bool) Power {
	if running {
		return On
	}
	return Unknown
}

const (
	// batchGap keeps the loss of a whole zone from using up a request limit that the storage's driver shares.
	batchGap     = 250 * time.Millisecond
	batchTimeout = 20 * time.Second
)

// Batcher turns the reads of single machines into a few requests for many. No read is answered from a request that began before it.
type Batcher[T any] struct {
	// Fetch leaves out the machines that do not exist.
	Fetch func(ctx context.Context, ids []string) (map[string]T, error)

	mu       sync.Mutex
	next     *batch[T]
	lastSent time.Time
}

type batch[T any] struct {
	ids   []string
	done  chan struct{}
	found map[string]T
	err   error
}

// Get reads one machine.
func (b *Batcher[T]) Get(ctx context.Context, id string) (machine T, found bool, _ error) {
	b.mu.Lock()
	if b.next == nil {
		b.next = &batch[T]{done: make(chan struct{})}
		time.AfterFunc(time.Until(b.lastSent.Add(batchGap)), b.send)
	}
	joined := b.next
	joined.ids = append(joined.ids, id)
	b.mu.Unlock()
	select {
	case <-joined.done:
		machine, found = joined.found[id]
		return machine, found, joined.err
	case <-ctx.Done():
		return machine, false, noAnswer(ctx)
	}
}

func (b *Batcher[T]) send() {
	b.mu.Lock()
	sent := b.next
	b.next, b.lastSent = nil, time.Now()
	b.mu.Unlock()
	// The request belongs to no one caller, so that the first to give up does not end it for the rest.
	ctx, cancel := context.WithTimeout(context.Background(), batchTimeout)
	defer cancel()
	slices.Sort(sent.ids)
	sent.found, sent.err = b.Fetch(ctx, slices.Compact(sent.ids))
	close(sent.done)
}
