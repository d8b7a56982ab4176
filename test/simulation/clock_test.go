package simulation

import (
	"container/heap"
	"math/rand/v2"
	"time"
)

// clock is the virtual time of one schedule, its agenda and its only source of chance.
type clock struct {
	*rand.Rand
	epoch  time.Time
	now    time.Duration
	agenda agenda
	added  int
}

type appointment struct {
	at time.Duration
	// order keeps appointments for one instant in the order in which they were made.
	order int
	do    func()
}

type agenda []*appointment

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a agenda) Less(i, j int) bool {
	return a[i].at < a[j].at || a[i].at == a[j].at && a[i].order < a[j].order
}
func (a *agenda) Push(item any) { *a = append(*a, item.(*appointment)) }
func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}

func (c *clock) wall() time.Time { return c.epoch.Add(c.now) }

func (c *clock) after(wait time.Duration, do func()) { c.book(&appointment{do: do}, wait) }

func (c *clock) book(a *appointment, wait time.Duration) {
	c.added++
	a.at, a.order = c.now+wait, c.added
	heap.Push(&c.agenda, a)
}

// repeat calls do after first, and again after each wait that it returns, until that is 0.
func (c *clock) repeat(first time.Duration, do func() time.Duration) {
	a := &appointment{}
	a.do = func() {
		if wait := do(); wait > 0 {
			c.book(a, wait)
		}
	}
	c.book(a, first)
}

// every starts at a random point of the period, so that timers do not run in step.
func (c *clock) every(period time.Duration, do func()) {
	c.repeat(c.between(0, period), func() time.Duration { do(); return period })
}

func (c *clock) step() {
	next := heap.Pop(&c.agenda).(*appointment)
	c.now = max(c.now, next.at)
	next.do()
}

// catchUp brings the synctest bubble's time, which contexts and the real client go by, up to now.
func (c *clock) catchUp() { time.Sleep(time.Until(c.wall())) }

// between gives whole microseconds, which is all that the API stores.
func (c *clock) between(least, most time.Duration) time.Duration {
	return (least + time.Duration(c.Int64N(int64(most-least)))).Truncate(time.Microsecond)
}

func (c *clock) chance(percent int) bool { return c.IntN(100) < percent }

func pick[T any](c *clock, choices ...T) T { return choices[c.IntN(len(choices))] }
