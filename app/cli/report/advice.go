package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unmoor-io/unmoor/app/cli/screen"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/reason"
)

// Invocation is how the person called the program, so that what it suggests can be pasted as it is.
type Invocation struct {
	// Program is "unmoor" or "kubectl unmoor".
	Program string
	// Flags chose the cluster. Without them, a pasted command could reach another.
	Flags []string
}

// Command adapts a suggestion.
func (v Invocation) Command(command types.Command) string {
	line := string(command)
	if rest, ours := strings.CutPrefix(line, "unmoor "); ours {
		line = v.Program + " " + rest
	}
	return strings.TrimSpace(line + " " + string(types.NewCommand(v.Flags...)))
}

// advise writes a message, and then each command on a line of its own, never wrapped.
func (v Invocation) advise(s *screen.Screen, lead screen.Span, message string, commands ...types.Command) {
	if message != "" {
		s.Paragraph(lead, message)
	}
	for _, command := range commands {
		if command != "" {
			s.Line(lead.Blank(), screen.Text("  "), screen.Cyan.Text("%s", v.Command(command)))
		}
	}
}

// explain writes a verdict with each remedy's command below its text, and then those of the commands that it lacks.
func (v Invocation) explain(s *screen.Screen, lead screen.Span, verdict types.Verdict, commands ...types.Command) {
	v.advise(s, lead, strings.TrimSpace(verdict.Message+" "+verdict.Remedy.Text), verdict.Remedy.Command)
	if verdict.Alternative != (types.Remedy{}) {
		v.advise(s, lead.Blank(), "Or "+verdict.Alternative.Text, verdict.Alternative.Command)
	}
	v.advise(s, lead, "", slices.DeleteFunc(slices.Clone(commands), func(c types.Command) bool {
		return c == verdict.Remedy.Command || c == verdict.Alternative.Command
	})...)
}

// ExplainCommand asks for the particulars of a pod.
func ExplainCommand(namespace, name string) types.Command {
	return types.NewCommand("unmoor", "explain", "-n", namespace, name)
}

func styleOf(outcome reason.Outcome) screen.Style {
	return map[reason.Outcome]screen.Style{
		reason.Held:    screen.Red,
		reason.Waiting: screen.Yellow,
		reason.Moving:  screen.Cyan,
		reason.Done:    screen.Green,
		reason.Ignored: screen.Faint,
	}[outcome]
}

// Count puts a number before a noun, which takes an s unless it is 1.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// some names the first few of many.
func some(names []string) string {
	if len(names) <= fewNames {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:fewNames], ", "), len(names)-fewNames)
}

// Grouped splits items by a key, in the order in which the keys first appear.
func Grouped[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	index := map[K]int{}
	for _, item := range items {
		i, known := index[key(item)]
		if !known {
			i, groups = len(groups), append(groups, nil)
			index[key(item)] = i
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}

// adviseByReason gives each reason once, in the words of its first pod.
func (v Invocation) adviseByReason(s *screen.Screen, verdicts []Verdict) {
	for _, alike := range Grouped(verdicts, func(v Verdict) reason.Reason { return v.Reason }) {
		first, whom := alike[0], alike[0].key()
		if len(alike) > 1 {
			whom += fmt.Sprintf(", and %d more for the same reason", len(alike)-1)
		}
		s.Line()
		s.Line(styleOf(first.Outcome).Text("%s", first.Reason), screen.Text(": %s", whom))
		v.explain(s, screen.Text("  "), first.verdict, first.Commands...)
	}
}

func joined[T ~string](words []T) string {
	texts := make([]string, len(words))
	for i, word := range words {
		texts[i] = string(word)
	}
	slices.Sort(texts)
	return strings.Join(texts, ",")
}
