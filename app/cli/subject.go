package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/unmoor-io/unmoor/app/cli/ask"
)

// parseSubject reads explain's arguments as kubectl takes them, or as reports print them. The Namespace is empty unless they give one.
func parseSubject(args []string) (ask.Subject, error) {
	words := strings.Split(strings.ToLower(strings.TrimSpace(strings.Join(args, "/"))), "/")
	kind, builtIn := ask.ParseKind(words[0])
	kindIsSeparate := len(args) > 1 && !strings.Contains(args[0], "/")
	// The first word cannot be a namespace if it has a dot, or is an argument of its own.
	startsWithKind := builtIn || strings.Contains(words[0], ".") || kindIsSeparate
	tooManyArgs := len(args) > 2 || (len(args) == 2 && strings.Contains(args[0], "/"))
	var subject ask.Subject
	switch {
	case slices.Contains(words, "") || tooManyArgs:
	case len(words) == 1:
		subject = ask.Subject{Kind: ask.Pod, Name: words[0]}
	case len(words) == 2 && startsWithKind:
		subject = ask.Subject{Kind: kind, Name: words[1]}
	case len(words) == 2:
		subject = ask.Subject{Kind: ask.Pod, Namespace: words[0], Name: words[1]}
	case len(words) == 3 && startsWithKind:
		subject = ask.Subject{Kind: kind, Namespace: words[1], Name: words[2]}
	case len(words) == 3:
		kind, _ = ask.ParseKind(words[1])
		subject = ask.Subject{Kind: kind, Namespace: words[0], Name: words[2]}
	}
	switch {
	case subject.Name == "":
		return subject, errors.New("name one pod, workload or node, such as db-0, statefulset/db or node/worker-1")
	case subject.Kind == ask.Node && subject.Namespace != "":
		return subject, fmt.Errorf("a node has no namespace; name it as node/%s", subject.Name)
	default:
		return subject, nil
	}
}
