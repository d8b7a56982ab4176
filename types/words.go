package types

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// The ways in which people write a boolean, in settings and annotations alike.
var (
	TrueWords  = []string{"true", "yes", "y", "on", "enabled", "enable", "1"}
	FalseWords = []string{"false", "no", "n", "off", "disabled", "disable", "0"}
)

// Unquote strips the spaces and quotes that get typed around a word.
func Unquote(text string) string {
	return strings.TrimFunc(text, func(r rune) bool {
		return strings.ContainsRune(Padding, r)
	})
}

// Padding holds the characters that Unquote strips, with the no-break space and the
// curly quotes that come along when text is pasted from a document.
const Padding = " \t\r\n\u00a0\"'\u201c\u201d\u2018\u2019"

// ParseBool reads a boolean as people type it.
func ParseBool(text string) (value, ok bool) {
	word := strings.ToLower(Unquote(text))
	if slices.Contains(TrueWords, word) {
		return true, true
	}
	return false, slices.Contains(FalseWords, word)
}

var separators = strings.NewReplacer("-", "", "_", "", " ", "")

// Squash reduces a name to what stays the same however it is typed.
func Squash(text string) string { return strings.ToLower(separators.Replace(text)) }

// Nearest returns the choice that the text is a typo or a prefix of. It finds none if two are equally near.
func Nearest[T ~string](text string, choices []T) (meant T, found bool) {
	const longest, shortestPrefix = 100, 4
	typed := Squash(text)
	if len(typed) > longest {
		return "", false
	}
	fewest := min(len(typed)/2, 2+len(typed)/10) + 1
	for _, choice := range choices {
		word := Squash(string(choice))
		edits := levenshtein.ComputeDistance(typed, word)
		if len(typed) >= shortestPrefix && strings.HasPrefix(word, typed) {
			edits = min(edits, 2)
		}
		if edits < fewest {
			meant, found, fewest = choice, true, edits
		} else if edits == fewest {
			found = false
		}
	}
	return meant, found
}
