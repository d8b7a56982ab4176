package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxFileBytes bounds a default-setting file, also once its aliases are expanded.
const MaxFileBytes = 1 << 20

// File holds the canonical values of a default-setting file.
type File map[Name]string

// Names returns the file's keys, in the order of the Table.
func (f File) Names() []Name {
	return slices.DeleteFunc(Names(), func(name Name) bool {
		_, listed := f[name]
		return !listed
	})
}

// ParseFile reads a default-setting file. It is validated whole: any error means no
// values, and the error names every line at fault.
func ParseFile(content []byte) (File, error) {
	if len(content) > MaxFileBytes {
		return nil, errFileTooLarge
	}
	content, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil {
		return nil, fmt.Errorf("not valid text: %w", err)
	}
	if err := checkLayout(string(content)); err != nil {
		return nil, err
	}
	r := fileReader{values: File{}, lines: map[Name]int{}, budget: MaxFileBytes}
	for decoder := yaml.NewDecoder(bytes.NewReader(content)); len(r.errs) < maxErrors; {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, fmt.Errorf("not valid YAML: %s%s", syntaxError(err), syntaxHint(content))
		}
		r.readDocument(document.Content[0])
	}
	if r.budget < 0 {
		return nil, errFileTooLarge
	}
	if len(r.errs) > 0 {
		return nil, errors.Join(r.errs...)
	}
	return r.values, nil
}

var errFileTooLarge = fmt.Errorf("the file is larger than %d MiB, or expands past that", MaxFileBytes>>20)

var (
	// lineBreak has all of YAML's line breaks, so that a comment ends where YAML ends it.
	lineBreak       = regexp.MustCompile(`\r\n|[\r\n\x{85}\x{2028}\x{2029}]`)
	codeFence       = regexp.MustCompile("^ *(```|~~~)")
	tabIndent       = regexp.MustCompile(`^ *\t`)
	quotedOrComment = regexp.MustCompile(`"[^"]*"|'[^']*'|(^|[ \t])#.*`)
	oddSpace        = regexp.MustCompile(`[^ \P{Zs}]|\p{Cf}`)
)

// checkLayout refuses what looks right on a screen but is something else to YAML. A no-break
// space is a letter there, so a key that is indented with it is not nested.
func checkLayout(text string) error {
	var errs []error
	for i, line := range lineBreak.Split(text, -1) {
		switch odd := oddSpace.FindString(quotedOrComment.ReplaceAllString(line, "")); {
		case codeFence.MatchString(line):
			errs = append(errs, fmt.Errorf("line %d: a Markdown code fence is not YAML; remove it", i+1))
		case tabIndent.MatchString(line):
			errs = append(errs, fmt.Errorf("line %d: the indentation has a tab; use spaces", i+1))
		case odd != "":
			errs = append(errs, fmt.Errorf("line %d: %U is a no-break space or another invisible character; "+
				"use a plain space or remove it", i+1, []rune(odd)[0]))
		}
		if len(errs) == maxErrors {
			break
		}
	}
	return errors.Join(errs...)
}

// maxSyntaxError has room for any of YAML's own messages, but not for an anchor's name of any length.
const maxSyntaxError = 200

func syntaxError(err error) string {
	text := strings.TrimPrefix(err.Error(), "yaml: ")
	if len(text) > maxSyntaxError {
		return text[:maxSyntaxError] + "..."
	}
	return text
}

// syntaxHint explains the YAML error that globs and "*=method" invite.
func syntaxHint(content []byte) string {
	if bytes.Contains(content, []byte(" *")) {
		return " (a value that begins with * needs quotes)"
	}
	return ""
}

// maxErrors bounds the work and the message for a file that is not a settings file at all.
const maxErrors = 10

type fileReader struct {
	values File
	lines  map[Name]int
	errs   []error
	budget int
}

func (r *fileReader) readDocument(root *yaml.Node) {
	if root.Tag == "!!null" {
		return
	}
	if root.Kind != yaml.MappingNode {
		r.errs = append(r.errs, fmt.Errorf("line %d: expected lines of the form \"name: value\"", root.Line))
		return
	}
	for i := 0; i < len(root.Content) && len(r.errs) < maxErrors && r.budget >= 0; i += 2 {
		key := root.Content[i]
		if err := r.readPair(key, root.Content[i+1]); err != nil {
			r.errs = append(r.errs, fmt.Errorf("line %d: %w", key.Line, err))
		}
	}
}

func (r *fileReader) readPair(key, node *yaml.Node) error {
	d, err := Lookup(key.Value)
	if err != nil {
		return err
	}
	value, err := r.value(node)
	if err != nil {
		return fmt.Errorf("%s: %w", d.Name, err)
	}
	canonical, err := d.Canonical(value)
	if err != nil {
		return fmt.Errorf("%s: %w", d.Name, err)
	}
	if earlier, twice := r.values[d.Name]; twice && earlier != canonical {
		return fmt.Errorf("%s is %s here but %s on line %d; keep one", d.Name, quote(canonical), quote(earlier), r.lines[d.Name])
	}
	r.values[d.Name], r.lines[d.Name] = canonical, key.Line
	return nil
}

func (r *fileReader) value(node *yaml.Node) (Value, error) {
	node = unalias(node)
	if text, ok := r.scalar(node); ok {
		return Text(text), nil
	}
	elements := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		elements = node.Content
	}
	var entries []string
	for _, element := range elements {
		element = unalias(element)
		if r.budget < 0 {
			return Value{}, errFileTooLarge
		}
		if text, ok := r.scalar(element); ok {
			entries = append(entries, text)
			continue
		}
		if element.Kind != yaml.MappingNode {
			return Value{}, errTooDeep
		}
		for i := 0; i < len(element.Content) && r.budget >= 0; i += 2 {
			key, keyOK := r.scalar(unalias(element.Content[i]))
			text, textOK := r.scalar(unalias(element.Content[i+1]))
			if !keyOK || !textOK {
				return Value{}, errTooDeep
			}
			entries = append(entries, key+"="+text)
		}
	}
	return collection(entries), nil
}

// scalar returns a node's text as typed, so that YAML's own idea of numbers and booleans plays no part.
func (r *fileReader) scalar(node *yaml.Node) (string, bool) {
	r.budget -= len(node.Value) + 1
	if node.Tag == "!!null" {
		return "", true
	}
	return node.Value, node.Kind == yaml.ScalarNode
}

func unalias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}
