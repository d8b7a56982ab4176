package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	endpoints "k8s.io/apiserver/pkg/endpoints/request"

	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// A write is known by its effects, not by its place in the sequence: how often the record is
// written depends on how much Kubernetes does between two looks of the manager.

// effect is something that a write does for the first time, such as "patch nodes #2" or "pod.FencedAt".
type effect string

// crashPoint names a write in a way that holds for any run of the same failover.
type crashPoint struct {
	effects []effect
	// later counts on from the write with those effects, to one that has none of its own.
	later int
}

func (p crashPoint) String() string {
	if p.later > 0 {
		return fmt.Sprintf("%v+%d", p.effects, p.later)
	}
	return fmt.Sprint(p.effects)
}

// writeLog follows the writes of one failover, and lets none through after its crash point.
type writeLog struct {
	// crashAt is nil for an undisturbed run.
	crashAt *crashPoint

	mu      sync.Mutex
	writes  []crashPoint
	effects []effect
	// since counts the writes from the one that completed the crash point's effects.
	since int
}

func (l *writeLog) crashed() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.pastCrash()
}

func (l *writeLog) pastCrash() bool { return l.crashAt != nil && l.since > l.crashAt.later }

func (l *writeLog) points() []crashPoint {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.writes)
}

var errCrashed = errors.New("the manager has crashed")

// pass sends one request at a time, so that none slips through beside the last write.
func (l *writeLog) pass(
	r *http.Request, info *endpoints.RequestInfo, record *v1alpha1.NodeFailover, next http.RoundTripper,
) (*http.Response, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pastCrash() {
		return nil, errCrashed
	}
	response, err := next.RoundTrip(r)
	if err != nil || r.Method == http.MethodGet || isDryRun(r) {
		return response, err
	}
	// A refused write is made again, but for the deletion of a pod that its StatefulSet was quicker to delete.
	if response.StatusCode/100 == 2 || info.Verb == "delete" && info.Resource == "pods" {
		l.note(info, record)
	}
	return response, nil
}

func (l *writeLog) note(info *endpoints.RequestInfo, record *v1alpha1.NodeFailover) {
	var effects []effect
	if record != nil && info.Subresource == "status" {
		effects = slices.DeleteFunc(filled(record.Status), l.has)
	} else {
		for n := 1; len(effects) == 0 || l.has(effects[0]); n++ {
			effects = []effect{effect(fmt.Sprintf("%s %s #%d", info.Verb, path.Join(info.Resource, info.Subresource), n))}
		}
	}
	point := crashPoint{effects: effects}
	if len(effects) == 0 {
		point = l.writes[len(l.writes)-1]
		point.later++
	}
	l.writes, l.effects = append(l.writes, point), append(l.effects, effects...)
	if l.crashAt != nil && !slices.ContainsFunc(l.crashAt.effects, func(e effect) bool { return !l.has(e) }) {
		l.since++
	}
}

func (l *writeLog) has(e effect) bool { return slices.Contains(l.effects, e) }

// filled names the fields of a record that are set.
func filled(status v1alpha1.NodeFailoverStatus) []effect {
	return slices.Concat(fieldsSet("status", status), fieldsSet("pod", status.Pods...), fieldsSet("volume", status.Volumes...))
}

func fieldsSet[T v1alpha1.NodeFailoverStatus | v1alpha1.PodRecord | v1alpha1.VolumeRecord](prefix string, parts ...T) (effects []effect) {
	for _, part := range parts {
		for field, value := range reflect.ValueOf(part).Fields() {
			// Where the detach is not the proof, the attachment may go before the manager has seen the attacher finish.
			if !value.IsZero() && field.Name != "AttacherDoneAt" {
				effects = append(effects, effect(prefix+"."+field.Name))
			}
		}
	}
	return effects
}

// crashTransport hands each request about a failover to that failover's log.
type crashTransport struct {
	// logs is keyed by the names of the node, the pod and the attachment.
	logs map[string]*writeLog
	// killed refuses every request.
	killed *atomic.Bool
	next   http.RoundTripper
}

func (t crashTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if t.killed.Load() {
		return nil, errCrashed
	}
	info, err := infos.NewRequestInfo(r)
	if err != nil {
		return nil, err
	}
	name := info.Name
	if node, selected := strings.CutPrefix(r.URL.Query().Get("fieldSelector"), "spec.nodeName="); selected {
		name = node
	}
	var record *v1alpha1.NodeFailover
	if info.Resource == v1alpha1.NodeFailoversResource && (info.Verb == "create" || info.Verb == "update") {
		if record, err = recordIn(r); err != nil {
			return nil, err
		}
		name = record.Spec.NodeName
	}
	if log := t.logs[name]; log != nil {
		return log.pass(r, info, record, t.next)
	}
	return t.next.RoundTrip(r)
}

func recordIn(r *http.Request) (*v1alpha1.NodeFailover, error) {
	body, err := r.GetBody()
	if err != nil {
		return nil, err
	}
	defer body.Close()
	record := &v1alpha1.NodeFailover{}
	return record, json.NewDecoder(body).Decode(record)
}
