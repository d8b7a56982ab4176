package cli

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// line is a command line taken apart. kubectl takes flags anywhere, but the library stops
// reading them at the first argument.
type line struct {
	// path leads to command, which is nil for the program itself.
	path    []string
	command *cli.Command
	flags   []string
	words   []string
	// wanting is a last flag that lacks its value.
	wanting string
}

var negativeNumber = regexp.MustCompile(`^-[0-9]`)

func parseLine(commands []*cli.Command, args []string) (l line) {
	valued := valuedFlags(commands)
	for i := 0; i < len(args); i++ {
		arg := args[i]
		switch name := strings.TrimLeft(arg, "-"); {
		case arg == "--":
			l.words = append(l.words, args[i+1:]...)
			return l
		case name == arg || arg == "-" || negativeNumber.MatchString(arg):
			if at := slices.IndexFunc(commands, func(c *cli.Command) bool { return c.HasName(arg) }); at >= 0 && len(l.words) == 0 {
				l.path, l.command, commands = append(l.path, arg), commands[at], commands[at].Subcommands
			} else {
				l.words = append(l.words, arg)
			}
		case slices.Contains(valued, name) && i+1 < len(args):
			l.flags = append(l.flags, arg, args[i+1])
			i++
		case slices.Contains(valued, name):
			l.wanting = arg
		case len(arg) > 2 && arg[2] != '=' && slices.Contains(valued, arg[1:2]):
			// As in -ojson.
			l.flags = append(l.flags, arg[:2], arg[2:])
		default:
			l.flags = append(l.flags, arg)
		}
	}
	return l
}

func valuedFlags(commands []*cli.Command) (names []string) {
	for _, command := range commands {
		names = append(names, valuedFlags(command.Subcommands)...)
		for _, flag := range command.Flags {
			if f, ok := flag.(cli.DocGenerationFlag); ok && f.TakesValue() {
				names = append(names, flag.Names()...)
			}
		}
	}
	return names
}

// arguments puts the line together in the order that the library needs.
func (l line) arguments(program string) []string {
	args := slices.Concat([]string{program}, l.path)
	switch {
	case l.wanting != "":
		return append(args, l.wanting)
	case len(l.words) == 0:
		return append(args, l.flags...)
	case l.command == nil || len(l.command.Subcommands) > 0:
		// The flags are dropped, so that the error is about the unknown command and not about an unknown flag.
		return append(args, l.words...)
	default:
		return slices.Concat(args, l.flags, []string{"--"}, l.words)
	}
}

func noArguments(c *cli.Context) error {
	if c.NArg() > 0 {
		return usageError(c, fmt.Errorf("unexpected argument %q", c.Args().First()), true)
	}
	return nil
}

// oneObject returns the name of the command's object, which may be typed as kubectl takes
// it: "db-0", "pod/db-0" or "pod db-0".
func oneObject(c *cli.Context, kind string) (string, error) {
	name := objectName(kind, strings.Join(c.Args().Slice(), "/"))
	if several := c.NArg() > 1 && strings.Contains(name, "/"); several || name == "" {
		return "", usageError(c, errors.New("name one "+kind), true)
	}
	return name, nil
}

func objectName(kind, typed string) string {
	name := strings.ToLower(strings.TrimSpace(typed))
	return strings.TrimPrefix(strings.TrimPrefix(name, kind+"s/"), kind+"/")
}

func nodeName(typed string) string { return objectName("node", typed) }
