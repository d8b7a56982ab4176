// Package sparse decodes the API server's protobuf without the fields that would be thrown away. Most of a
// pod is of no use to a cache, and collecting that garbage would take most of the time that filling one does.
package sparse

import (
	"bytes"
	"reflect"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The field numbers of Kubernetes' envelopes, which are part of its wire format.
const (
	unknownTypeMeta, unknownRaw = 1, 2
	typeMetaKind                = 2
	eventType, eventObject      = 1, 2
	extensionRaw                = 1
	listItems                   = 2
)

var envelopePrefix = []byte("k8s\x00")

type message interface {
	runtime.Object
	Reset()
	Unmarshal([]byte) error
}

// Kind says what to leave out of one kind of object.
type Kind struct {
	object reflect.Type
	mask   mask
}

// Without leaves out the fields at these paths of JSON names, such as "spec.containers.env".
func Without(example runtime.Object, paths ...string) Kind {
	k := Kind{reflect.TypeOf(example).Elem(), mask{}}
	for _, path := range paths {
		k.mask.add(k.object, path, nil)
	}
	return k
}

// OnlyWith also leaves out the field at this path, wherever it does not contain the text.
func (k Kind) OnlyWith(path string, text []byte) Kind {
	k.mask.add(k.object, path, text)
	return k
}

// Serializer is for a client of one API group that only lists and watches. Other kinds, errors and JSON are left to base.
func Serializer(base runtime.NegotiatedSerializer, kinds ...Kind) runtime.NegotiatedSerializer {
	types := slices.Clone(base.SupportedMediaTypes())
	for i := range types {
		if info := &types[i]; info.MediaType == runtime.ContentTypeProtobuf {
			stream := *info.StreamSerializer
			stream.Serializer = events{stream.Serializer}
			info.Serializer, info.StreamSerializer = objects{info.Serializer, kinds}, &stream
		}
	}
	return negotiated{base, types}
}

type negotiated struct {
	runtime.NegotiatedSerializer
	types []runtime.SerializerInfo
}

func (n negotiated) SupportedMediaTypes() []runtime.SerializerInfo { return n.types }

type objects struct {
	runtime.Serializer
	kinds []Kind
}

var scratch = sync.Pool{New: func() any { return new([]byte) }}

func (o objects) Decode(
	data []byte, defaults *schema.GroupVersionKind, into runtime.Object,
) (runtime.Object, *schema.GroupVersionKind, error) {
	envelope, enveloped := bytes.CutPrefix(data, envelopePrefix)
	kind, raw := string(find(find(envelope, unknownTypeMeta), typeMetaKind)), find(envelope, unknownRaw)
	target, omitted := o.target(kind, into)
	if !enveloped || raw == nil || target == nil {
		return o.Serializer.Decode(data, defaults, into)
	}
	buffer := scratch.Get().(*[]byte)
	defer scratch.Put(buffer)
	var err error
	if *buffer, err = omitted.appendKept((*buffer)[:0], raw); err != nil {
		return nil, nil, err
	}
	target.Reset()
	// Unmarshal copies all that it keeps.
	return target, &schema.GroupVersionKind{Kind: kind}, target.Unmarshal(*buffer)
}

// target returns what to decode a watch's object or a list into, and nil for anything else.
func (o objects) target(kind string, into runtime.Object) (message, mask) {
	for _, k := range o.kinds {
		switch list, ok := into.(message); {
		case into == nil && kind == k.object.Name():
			return reflect.New(k.object).Interface().(message), k.mask
		case ok && kind == k.object.Name()+"List" && kind == reflect.TypeOf(list).Elem().Name():
			return list, mask{listItems: {parts: k.mask}}
		}
	}
	return nil, nil
}

// events leaves an event's object in the stream's buffer, where client-go would copy it. It decodes that object before it reads on.
type events struct{ runtime.Serializer }

func (e events) Decode(
	data []byte, defaults *schema.GroupVersionKind, into runtime.Object,
) (runtime.Object, *schema.GroupVersionKind, error) {
	event, ok := into.(*metav1.WatchEvent)
	raw := find(find(data, eventObject), extensionRaw)
	if !ok || raw == nil {
		return e.Serializer.Decode(data, defaults, into)
	}
	*event = metav1.WatchEvent{Type: string(find(data, eventType)), Object: runtime.RawExtension{Raw: raw}}
	return event, &schema.GroupVersionKind{Kind: metav1.WatchEventKind}, nil
}
