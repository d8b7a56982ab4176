package types

import (
	"regexp"
	"strings"
)

// Command is a line that is suggested to an administrator, and is safe to paste into a shell.
type Command string

const plainCharacter = `[-A-Za-z0-9_.,/:=%@+]`

var (
	plainWord  = regexp.MustCompile(`^` + plainCharacter + `+$`)
	wellQuoted = regexp.MustCompile(`^(unmoor|kubectl)( (` + plainCharacter + `|'[^']*'|\\')+)*$`)
)

// ParseCommand takes a line that comes from the cluster. It is empty unless a shell would run just one program of ours for it.
func ParseCommand(line string) Command {
	if !wellQuoted.MatchString(line) {
		return ""
	}
	return Command(line)
}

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
