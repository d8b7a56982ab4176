// Package screen writes for a person at a terminal. Everything that passes through it is
// made harmless first, so that text from the cluster cannot act on the terminal.
package screen

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// Style is an SGR code.
type Style string

// The styles.
const (
	Plain   Style = ""
	Bold    Style = "1"
	Faint   Style = "2"
	Red     Style = "31"
	Green   Style = "32"
	Yellow  Style = "33"
	Blue    Style = "34"
	Magenta Style = "35"
	Cyan    Style = "36"
)

// Span is text in one style.
type Span struct {
	Text  string
	Style Style
}

// Text makes a plain Span.
func Text(format string, args ...any) Span { return Plain.Text(format, args...) }

// Text makes a Span in this style.
func (s Style) Text(format string, args ...any) Span { return Span{fmt.Sprintf(format, args...), s} }

func (s Span) width() int { return utf8.RuneCountInString(Harmless(s.Text)) }

const (
	// widest keeps prose readable on a wide terminal, and is the width of all other output.
	widest    = 110
	narrowest = 40
)

// Screen is one output stream.
type Screen struct {
	Out    io.Writer
	Width  int
	Colour bool
	// Terminal is true if the cursor can be moved.
	Terminal bool
}

// New uses colour only on a terminal, and never under NO_COLOR.
func New(out io.Writer) *Screen {
	s := &Screen{Out: out, Width: widest}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		s.Terminal, s.Colour = true, os.Getenv("NO_COLOR") == ""
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			s.Width = min(max(width, narrowest), widest)
		}
	}
	return s
}

// Harmless escapes every character that could control a terminal, be invisible, or reorder the text.
func Harmless(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}

// Line writes one line.
func (s *Screen) Line(spans ...Span) {
	var line strings.Builder
	for _, span := range spans {
		if text := Harmless(span.Text); s.Colour && span.Style != Plain && text != "" {
			line.WriteString("\x1b[" + string(span.Style) + "m" + text + "\x1b[0m")
		} else {
			line.WriteString(text)
		}
	}
	s.raw(strings.TrimRight(line.String(), " ") + "\n")
}

// Say writes one plain line.
func (s *Screen) Say(format string, args ...any) { s.Line(Text(format, args...)) }

// Prompt writes a line that the person is to finish.
func (s *Screen) Prompt(text string) { s.raw(Harmless(text)) }

// Paragraph writes text after a lead, wrapped and indented to the lead's end.
func (s *Screen) Paragraph(lead Span, text string) {
	var line string
	for _, word := range strings.Fields(text) {
		if line != "" && lead.width()+Text("%s %s", line, word).width() > s.Width {
			s.Line(lead, Text("%s", line))
			lead, line = lead.Blank(), ""
		}
		line = strings.TrimPrefix(line+" "+word, " ")
	}
	s.Line(lead, Text("%s", line))
}

// Blank returns spaces as wide as the Span.
func (s Span) Blank() Span { return Span{Text: strings.Repeat(" ", s.width())} }

// Clear empties a terminal for the next frame.
func (s *Screen) Clear() {
	if s.Terminal {
		s.raw("\x1b[H\x1b[J")
	}
}

// A reader that has gone away, such as head, is no failure of the command.
func (s *Screen) raw(text string) { _, _ = io.WriteString(s.Out, text) }
