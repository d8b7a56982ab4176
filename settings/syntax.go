package settings

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/unmoor-io/unmoor/types"
)

// Syntax says what a setting accepts, and where its value goes.
type Syntax struct {
	// Expects describes the valid values to a person.
	Expects string
	// pattern is a regular expression for one lower-case word or list entry, without padding.
	pattern string
	// List is true if the value is any number of entries.
	List bool
	// Choices holds every canonical value, where there are only a few.
	Choices []string

	parse func(*Settings, Value) (canonical string, err error)
}

// Apply reads the value into s and returns its canonical form. On an error, s is unchanged.
func (x Syntax) Apply(s *Settings, v Value) (string, error) {
	if len(v.text) > MaxValueBytes {
		return "", fmt.Errorf("the value is longer than %d KiB", MaxValueBytes>>10)
	}
	changed := *s
	canonical, err := x.parse(&changed, v)
	if err != nil {
		return "", fmt.Errorf("%w (expected %s)", err, x.Expects)
	}
	// The canonical form is what gets stored, and it can be the longer one.
	if len(canonical) > MaxValueBytes {
		return "", fmt.Errorf("the value is longer than %d KiB once it is written out in full", MaxValueBytes>>10)
	}
	*s = changed
	return canonical, nil
}

// Canonical checks a value and returns the one form in which it is printed.
func (x Syntax) Canonical(v Value) (string, error) { return x.Apply(&Settings{}, v) }

// Pattern returns a regular expression for a whole value, with a sequence's entries one to
// a line. It is for checks that cannot call the parser, and matches all that the parser accepts,
// once each Turkish dotted I is replaced by i: Go lower-cases it so, but a pattern does not fold the two.
func (x Syntax) Pattern() string {
	if !x.List {
		return `(?i)^` + paddingPattern + `(` + x.pattern + `)` + paddingPattern + `$`
	}
	entry := paddingPattern + `(- ` + paddingPattern + `)?(` + x.pattern + `)?` + paddingPattern
	return `(?i)^` + paddingPattern + `\[?(` + entry + `([` + listSeparators + `]|\]?` + paddingPattern + `$))*$`
}

const paddingPattern = `[` + types.Padding + `]*`

// single builds the syntax of a one-word value.
func single[T any](expects, pattern string, field func(*Settings) *T, parse func(word string) (T, error), format func(T) string) Syntax {
	return Syntax{Expects: expects, pattern: pattern, parse: func(s *Settings, v Value) (string, error) {
		word, err := v.word()
		if err != nil {
			return "", err
		}
		value, err := parse(word)
		if err != nil {
			return "", err
		}
		*field(s) = value
		return format(value), nil
	}}
}

// list builds the syntax of a list. Its canonical form is sorted, with no entry twice.
func list[E fmt.Stringer](expects, pattern string, parse func(entry string) (E, error), store func(*Settings, []E) error) Syntax {
	return Syntax{Expects: expects, pattern: pattern, List: true, parse: func(s *Settings, v Value) (string, error) {
		var parsed []E
		for _, entry := range v.entries() {
			e, err := parse(entry)
			if err != nil {
				return "", err
			}
			parsed = append(parsed, e)
		}
		slices.SortFunc(parsed, func(a, b E) int { return strings.Compare(a.String(), b.String()) })
		parsed = slices.CompactFunc(parsed, func(a, b E) bool { return a.String() == b.String() })
		return join(parsed), store(s, parsed)
	}}
}

func join[E fmt.Stringer](entries []E) string {
	texts := make([]string, len(entries))
	for i, e := range entries {
		texts[i] = e.String()
	}
	return strings.Join(texts, ",")
}

func boolean(field func(*Settings) *bool) Syntax {
	words := slices.Concat(types.TrueWords, types.FalseWords)
	return single("true or false", strings.Join(words, "|"), field, func(word string) (bool, error) {
		value, ok := types.ParseBool(word)
		if !ok {
			suggestions := []string{"true", "false", "yes", "no", "on", "off", "enabled", "disabled"}
			return false, fmt.Errorf("%s is not a boolean%s", quote(word), hint(word, suggestions))
		}
		return value, nil
	}, strconv.FormatBool).withChoices("true", "false")
}

func choice[T ~string](field func(*Settings) *T, choices ...T) Syntax {
	return single(oneOf(choices), choicePattern(choices), field,
		func(word string) (T, error) { return choose(word, choices) },
		func(value T) string { return string(value) }).withChoices(texts(choices)...)
}

func (x Syntax) withChoices(choices ...string) Syntax {
	x.Choices = choices
	return x
}

// withSynonym accepts one more word for one of the choices.
func (x Syntax) withSynonym(synonym, meaning string) Syntax {
	parse := x.parse
	x.pattern += "|" + synonym
	x.parse = func(s *Settings, v Value) (string, error) {
		if word, err := v.word(); err == nil && word == synonym {
			v = Text(meaning)
		}
		return parse(s, v)
	}
	return x
}

var wordBreaks = regexp.MustCompile(`[-_ ]+`)

// choose matches a lower-case word to a choice, whether its parts are joined by hyphens,
// underscores, spaces or nothing.
func choose[T ~string](word string, choices []T) (T, error) {
	for _, c := range choices {
		if wordBreaks.ReplaceAllString(word, "-") == string(c) || word == types.Squash(string(c)) {
			return c, nil
		}
	}
	return "", fmt.Errorf("%s is not a valid choice%s", quote(word), hint(word, choices))
}

func choicePattern[T ~string](choices []T) string {
	return strings.ReplaceAll(strings.Join(texts(choices), "|"), "-", "[-_ ]*")
}

func oneOf[T ~string](choices []T) string {
	return "one of " + strings.Join(texts(choices), ", ")
}

func texts[T ~string](values []T) []string {
	out := make([]string, len(values))
	for i, v := range values {
		out[i] = string(v)
	}
	return out
}
