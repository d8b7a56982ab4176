// Package app holds the commands and wires the layers together.
package app

import (
	"context"
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// version is set when a release is built.
var version string

// Streams are a command's standard input and outputs.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// Run runs a command line and returns its exit code.
func Run(ctx context.Context, args []string, streams Streams) int {
	app := &cli.App{
		Name: "unmoor", Usage: "move stateful pods off dead nodes, and their volumes with them", Version: versionName(),
		Reader: streams.In, Writer: streams.Out, ErrWriter: streams.Err,
		Commands: []*cli.Command{managerCommand(), agentCommand(), confirmOffCommand(), restartCommand(), cleanupCommand()},
		Action: func(c *cli.Context) error {
			if c.NArg() > 0 {
				return fmt.Errorf("%q is not a command; see: unmoor --help", c.Args().First())
			}
			return cli.ShowAppHelp(c)
		},
		OnUsageError:   usageError,
		ExitErrHandler: func(*cli.Context, error) {},
	}
	for _, command := range app.Commands {
		command.OnUsageError, command.HideHelpCommand = usageError, true
	}
	if err := app.RunContext(ctx, flagsFirst(app.Commands, args)); err != nil {
		_, _ = fmt.Fprintln(streams.Err, "unmoor:", err)
		return 1
	}
	return 0
}

func usageError(c *cli.Context, err error, _ bool) error {
	return fmt.Errorf("%w; see: %s --help", err, c.Command.HelpName)
}

func versionName() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

// flagsFirst moves a command's flags to between its name and its arguments. kubectl takes
// them anywhere, but the library stops reading flags at the first argument.
func flagsFirst(commands []*cli.Command, args []string) []string {
	var valued []string
	for _, command := range commands {
		for _, flag := range command.Flags {
			if f, ok := flag.(cli.DocGenerationFlag); ok && f.TakesValue() {
				valued = append(valued, flag.Names()...)
			}
		}
	}
	var flags, words []string
	for i := 1; i < len(args); i++ {
		switch arg := args[i]; {
		case !strings.HasPrefix(arg, "-") || arg == "-":
			words = append(words, arg)
		case slices.Contains(valued, strings.TrimLeft(arg, "-")) && i+1 < len(args):
			flags = append(flags, arg, args[i+1])
			i++
		default:
			flags = append(flags, arg)
		}
	}
	name := min(1, len(words))
	return slices.Concat(args[:1], words[:name], flags, words[name:])
}

// say writes a line for the person at the terminal.
func say(out io.Writer, format string, args ...any) {
	_, _ = fmt.Fprintf(out, format+"\n", args...)
}
