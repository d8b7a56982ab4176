package screen

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"unicode"

	"sigs.k8s.io/yaml"
)

// Format is a form of output for programs. The zero Format is text for a person.
type Format string

// The formats.
const (
	JSON Format = "json"
	YAML Format = "yaml"
)

// Data writes a value as one document.
func Data[T any](s *Screen, format Format, value T) error {
	var document bytes.Buffer
	encoder := json.NewEncoder(&document)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return err
	}
	text := escapeControls(document.String())
	if format == YAML {
		converted, err := yaml.JSONToYAML([]byte(text))
		if err != nil {
			return err
		}
		text = "---\n" + escapeControls(string(converted))
	}
	s.raw(text)
	return nil
}

// escapeControls escapes the control characters that the encoders let through and a terminal could
// act on. They occur only inside strings, and each fits in 16 bits.
func escapeControls(document string) string {
	var out strings.Builder
	for _, r := range document {
		if unicode.IsGraphic(r) || r == '\n' || r > math.MaxUint16 {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, `\u%04x`, r)
		}
	}
	return out.String()
}
