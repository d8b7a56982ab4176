package cli

import (
	"context"
	"embed"
	"errors"
	"flag"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/unmoor-io/unmoor/app/cli/ask"
	"github.com/unmoor-io/unmoor/app/cli/screen"
	"github.com/unmoor-io/unmoor/datastore/inspect"
	"github.com/unmoor-io/unmoor/settings"
)

//go:embed completion
var completionScripts embed.FS

var shells = []string{"bash", "fish", "zsh"}

const (
	// completeWord is the hidden command that the scripts call, with the words typed so far.
	completeWord = "__complete"
	// The last line of an answer says whether file names will do. The numbers are kubectl's.
	offerFiles, offerNoFiles = ":0", ":4"

	// completionTimeout keeps the shell from hanging on a cluster that does not answer.
	completionTimeout = 3 * time.Second
)

func completionCommand() *cli.Command {
	return &cli.Command{
		Name: "completion", ArgsUsage: "SHELL", Usage: "print the completion script for bash, zsh or fish",
		Action: func(c *cli.Context) error {
			shell := strings.ToLower(c.Args().First())
			if c.NArg() != 1 || !slices.Contains(shells, shell) {
				return usageError(c, errors.New("name one shell: bash, zsh or fish"), true)
			}
			script, err := completionScripts.ReadFile("completion/unmoor." + shell)
			if err == nil {
				_, err = c.App.Writer.Write(script)
			}
			return err
		},
	}
}

// complete prints what the last word could become. It has no errors: a shell has nowhere to show them.
func complete(ctx context.Context, app *cli.App, words []string) {
	if len(words) == 0 {
		words = []string{""}
	}
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	partial, out := words[len(words)-1], screen.New(app.Writer)
	offers, files := completer{ctx, app, parseLine(app.Commands, words[:len(words)-1])}.offers(partial)
	for _, offer := range offers {
		if strings.HasPrefix(offer, partial) {
			out.Say("%s", offer)
		}
	}
	if files {
		out.Say(offerFiles)
	} else {
		out.Say(offerNoFiles)
	}
}

type completer struct {
	ctx context.Context
	app *cli.App
	line
}

func (c completer) offers(partial string) (offers []string, files bool) {
	switch {
	case c.command == nil:
		return commandNames(c.app.VisibleCommands()), false
	case c.wanting != "":
		return c.flagValues(strings.TrimLeft(c.wanting, "-"))
	case strings.HasPrefix(partial, "-"):
		for _, f := range c.command.VisibleFlags() {
			offers = append(offers, "--"+f.Names()[0])
		}
		return offers, false
	case len(c.command.Subcommands) > 0:
		return commandNames(c.command.Subcommands), false
	}

	// A command's usage names what it takes.
	takes := strings.Fields(c.command.ArgsUsage)
	if len(c.words) >= len(takes) {
		return nil, false
	}
	switch strings.Trim(takes[len(c.words)], "[]") {
	case "NODE":
		return c.names(inspect.Nodes), false
	case "POD":
		return c.names(inspect.Pods), false
	case explainTakes:
		return c.subjects(partial), false
	case "SHELL":
		return shells, false
	case "NAME":
		for _, name := range settings.Names() {
			offers = append(offers, string(name))
		}
		return offers, false
	case "VALUE":
		// An unknown name has no choices.
		d, _ := settings.Lookup(c.words[0])
		return d.Choices, false
	default:
		return nil, true
	}
}

// subjects offers pods, until a kind and a slash have been typed.
func (c completer) subjects(partial string) (offers []string) {
	typed, _, hasKind := strings.Cut(partial, "/")
	if !hasKind {
		return c.names(inspect.Pods)
	}
	kind, _ := ask.ParseKind(typed)
	if resource, known := inspect.ResourceOf(string(kind)); known {
		for _, name := range c.names(resource) {
			offers = append(offers, typed+"/"+name)
		}
	}
	return offers
}

func commandNames(commands []*cli.Command) (names []string) {
	for _, command := range commands {
		names = append(names, command.Name)
	}
	return names
}

func (c completer) flagValues(name string) (offers []string, files bool) {
	switch name {
	case flagOutput, "o":
		return []string{string(screen.JSON), string(screen.YAML)}, false
	case flagNamespace, "n", flagOwnNamespace:
		return c.names(inspect.Namespaces), false
	case flagNode:
		return c.names(inspect.Nodes), false
	case flagStorageClass:
		return c.names(inspect.StorageClasses), false
	case flagContext:
		config, _ := kubeconfig(c.typed()).RawConfig()
		for name := range config.Contexts {
			offers = append(offers, name)
		}
		return slices.Sorted(slices.Values(offers)), false
	default:
		return nil, slices.ContainsFunc(c.command.Flags, func(f cli.Flag) bool {
			text, ok := f.(*cli.StringFlag)
			return ok && text.TakesFile && slices.Contains(text.Names(), name)
		})
	}
}

// typed reads the flags so far, which may choose the cluster and the namespace.
func (c completer) typed() *cli.Context {
	set := flag.NewFlagSet("", flag.ContinueOnError)
	set.SetOutput(io.Discard)
	for _, f := range c.command.Flags {
		_ = f.Apply(set)
	}
	_ = set.Parse(c.flags)
	for short, long := range map[string]string{"n": flagNamespace, "s": clientcmd.FlagAPIServer} {
		if f := set.Lookup(short); f != nil && f.Value.String() != "" {
			_ = set.Set(long, f.Value.String())
		}
	}
	return cli.NewContext(c.app, set, nil)
}

func (c completer) names(resource schema.GroupVersionResource) []string {
	typed := c.typed()
	client, err := newClient(typed)
	if err != nil {
		return nil
	}
	var namespace string
	if !slices.Contains([]schema.GroupVersionResource{inspect.Nodes, inspect.Namespaces, inspect.StorageClasses}, resource) {
		namespace, _, _ = kubeconfig(typed).Namespace()
	}
	names, _ := inspect.LiveNames(c.ctx, client, resource, namespace)
	return names
}
