package datastore

import (
	"context"
	"strings"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/events"
)

// Event is something to tell an administrator about an object.
type Event struct {
	About   corev1.ObjectReference
	Warning bool
	Reason  string
	Action  string
	Message string
}

// Log writes the Event to a log too, which outlasts it.
func (e Event) Log(log logrus.FieldLogger) {
	if entry := log.WithField("reason", e.Reason); e.Warning {
		entry.Warn(e.Message)
	} else {
		entry.Info(e.Message)
	}
}

// maxEventNote is the API server's limit.
const maxEventNote = 1024

// StartEvents returns a function that sends Events in the background until the context ends.
func (c *Client) StartEvents(ctx context.Context) (func(Event), error) {
	broadcaster := events.NewBroadcaster(&events.EventSinkImpl{Interface: c.kube.EventsV1()})
	if err := broadcaster.StartRecordingToSinkWithContext(ctx); err != nil {
		return nil, err
	}
	recorder := broadcaster.NewRecorder(scheme.Scheme, "unmoor.io/manager")
	return func(e Event) {
		kind := corev1.EventTypeNormal
		if e.Warning {
			kind = corev1.EventTypeWarning
		}
		recorder.Eventf(&e.About, nil, kind, e.Reason, e.Action, "%s", truncate(e.Message, maxEventNote))
	}, nil
}

func truncate(text string, limit int) string {
	const ellipsis = "..."
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}
