package types

import (
	"regexp"
	"strings"
)

// Command is a line that is suggested to an administrator, and is safe to paste into a shell.
type Command string

var plainWord = regexp.MustCompile(`^[-A-Za-z0-9_.,/:=%@+]+$`)

// NewCommand quotes each word that a shell would otherwise expand, split or run.
func NewCommand(words ...string) Command {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		// zsh expands a word that begins with "=".
		if !plainWord.MatchString(word) || word[0] == '=' {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return Command(strings.Join(quoted, " "))
}
