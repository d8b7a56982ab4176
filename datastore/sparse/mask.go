package sparse

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// mask says which fields of a message to leave out.
type mask map[protowire.Number]omission

// omission stands for the whole field, unless it has parts.
type omission struct {
	parts mask
	// unless keeps a whole field that contains it.
	unless []byte
}

// add takes a path of JSON names. It panics on one that the type lacks, since paths are constants.
func (m mask) add(message reflect.Type, path string, unless []byte) {
	name, rest, nested := strings.Cut(path, ".")
	number, inner, inline := fieldOf(message, name)
	if inner == nil {
		panic(fmt.Sprintf("%s has no field %s", message, name))
	}
	if inline {
		rest, nested = path, true
	}
	if !nested {
		m[number] = omission{unless: unless}
		return
	}
	if m[number].parts == nil {
		m[number] = omission{parts: mask{}}
	}
	m[number].parts.add(inner, rest, unless)
}

// fieldOf returns a nil type if there is no such field. A struct that JSON inlines is a field of its own in protobuf.
func fieldOf(message reflect.Type, name string) (number protowire.Number, inner reflect.Type, inline bool) {
	for field := range message.Fields() {
		tag := strings.Split(field.Tag.Get("protobuf"), ",")
		if len(tag) < 2 {
			continue
		}
		n, err := strconv.ParseInt(tag[1], 10, 32)
		if err != nil {
			continue
		}
		for inner = field.Type; inner.Kind() == reflect.Pointer || inner.Kind() == reflect.Slice; {
			inner = inner.Elem()
		}
		jsonName, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if jsonName == name {
			return protowire.Number(n), inner, false
		}
		if jsonName == "" && field.Anonymous {
			if _, found, _ := fieldOf(inner, name); found != nil {
				return protowire.Number(n), inner, true
			}
		}
	}
	return 0, nil, false
}

// appendKept appends the message to out, without the masked fields.
func (m mask) appendKept(out, message []byte) ([]byte, error) {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil, protowire.ParseError(size)
		}
		switch omitted, masked := m[number]; {
		case !masked,
			omitted.parts != nil && kind != protowire.BytesType,
			omitted.unless != nil && bytes.Contains(message[:size], omitted.unless):
			out = append(out, message[:size]...)
		case omitted.parts != nil:
			out = protowire.AppendTag(out, number, kind)
			start := len(out)
			var err error
			if out, err = omitted.parts.appendKept(out, contentOf(message[:size])); err != nil {
				return nil, err
			}
			var length [10]byte
			out = slices.Insert(out, start, protowire.AppendVarint(length[:0], uint64(len(out)-start))...) //nolint:gosec // out has only grown.
		}
		message = message[size:]
	}
	return out, nil
}

// contentOf takes one valid field of the bytes type.
func contentOf(field []byte) []byte {
	_, _, tag := protowire.ConsumeTag(field)
	content, _ := protowire.ConsumeBytes(field[tag:])
	return content
}

// find returns the content of a field of the bytes type, without copying it. It is nil if there is none, or the message is malformed.
func find(message []byte, wanted protowire.Number) (content []byte) {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil
		}
		if number == wanted && kind == protowire.BytesType {
			content = contentOf(message[:size])
		}
		message = message[size:]
	}
	return content
}
