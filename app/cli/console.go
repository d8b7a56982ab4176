package cli

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/app/cli/screen"
)

const flagOutput = "output"

func outputFlag() cli.Flag {
	return &cli.StringFlag{Name: flagOutput, Aliases: []string{"o"}, Usage: "print `FORMAT`: json or yaml", DefaultText: "text"}
}

// console is one run of a command for a person.
type console struct {
	*cli.Context
	out, err *screen.Screen
	// story is for the lines in which a command says what it has done. It is stdout, or stderr when stdout carries JSON or YAML.
	story      *screen.Screen
	format     screen.Format
	invocation report.Invocation
}

func onConsole(run func(console) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		k := console{
			Context: c, out: screen.New(c.App.Writer), err: screen.New(c.App.ErrWriter),
			invocation: report.Invocation{Program: c.App.HelpName},
		}
		switch format := screen.Format(strings.ToLower(strings.TrimSpace(c.String(flagOutput)))); format {
		case "", "text", "wide":
			k.story = k.out
		case screen.JSON, screen.YAML:
			k.story, k.format = k.err, format
		default:
			return usageError(c, fmt.Errorf("%q is not an output format; use json or yaml", format), true)
		}
		// Credentials are left out, since output gets pasted into tickets.
		connectionFlags := []string{
			flagKubeconfig, flagContext,
			clientcmd.FlagClusterName, clientcmd.FlagAPIServer, clientcmd.FlagAuthInfoName, clientcmd.FlagImpersonate,
		}
		for _, name := range connectionFlags {
			if c.IsSet(name) {
				k.invocation.Flags = append(k.invocation.Flags, "--"+name, c.String(name))
			}
		}
		return run(k)
	}
}

func (k console) ctx() context.Context { return k.Context.Context }

// show prints a report in the chosen format.
func (k console) show(r report.Report) error {
	if k.format == "" {
		r.Write(k.out, k.invocation)
	} else if err := screen.Data(k.out, k.format, r); err != nil {
		return err
	}
	if r.Problem() {
		return errProblem
	}
	return nil
}

// conclude prints a command's result as JSON or YAML, if -o asks for that. As text, its progress messages have said it all.
func conclude[T any](k console, result T) error {
	if k.format == "" {
		return nil
	}
	return screen.Data(k.out, k.format, result)
}

func (k console) interactive() bool {
	file, ok := k.App.Reader.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// ask takes anything but a clear yes for no, and so does Ctrl-C.
func (k console) ask(question string) bool {
	k.err.Prompt(question + " [y/N] ")
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(k.App.Reader).ReadString('\n')
		answer <- line
	}()
	select {
	case line := <-answer:
		// "on" is true in a setting, but is no yes to this question.
		word := strings.ToLower(strings.TrimSpace(line))
		return word == "y" || word == "yes"
	case <-k.Done():
		return false
	}
}
