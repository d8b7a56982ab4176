package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/unmoor-io/unmoor/app/cli/ask"
	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/app/cli/screen"
)

const (
	flagWatch = "watch"

	watchInterval = time.Second
)

func statusCommand() *cli.Command {
	return &cli.Command{
		Name: "status", Usage: "show which nodes are down, and which pods are moving or held", Before: noArguments, Action: onConsole(runStatus),
		Flags: clusterFlags(
			&cli.BoolFlag{Name: flagWatch, Aliases: []string{"w"}, Usage: "keep showing it as it changes, until Ctrl-C"},
			outputFlag(),
		),
	}
}

func runStatus(k console) error {
	var reader ask.Reader
	status, err := reading(k, k.String(flagNamespace), true, func(r ask.Reader) (report.Status, error) {
		if reader = r; k.Bool(flagWatch) {
			r.KeepCurrent()
		}
		return r.Status(k.ctx())
	})
	if err != nil {
		return err
	}
	if k.Bool(flagWatch) {
		return k.watch(reader)
	}
	return k.show(status)
}

// watch redraws a terminal every second. Elsewhere it prints the status each time that it changes.
func (k console) watch(r ask.Reader) error {
	var shown []byte
	lost := false
	for {
		status, err := r.Status(k.ctx())
		if err == nil && !r.Watching() {
			err = errors.New("a watch is broken")
		}
		switch {
		case k.Err() != nil:
		case err == nil:
			if shown, err = k.frame(status, r.Now().Server, shown); err != nil {
				return err
			}
			lost = false
		case !lost:
			// With stale caches every node would look silent.
			k.err.Line(screen.Yellow.Text("Lost the connection to the API server, and trying again: %v", err))
			lost, shown = true, nil
		}
		select {
		case <-time.After(watchInterval):
		case <-k.Done():
			return nil
		}
	}
}

// frame returns the status in a form to compare the next with.
func (k console) frame(status report.Status, now time.Time, last []byte) ([]byte, error) {
	current, err := json.Marshal(status)
	redraw := k.out.Terminal && k.format == ""
	alreadyShown := !redraw && bytes.Equal(current, last)
	if err != nil || alreadyShown {
		return last, err
	}
	if redraw {
		k.out.Clear()
	} else if k.format == "" && last != nil {
		k.out.Line()
	}
	if k.format == "" {
		k.out.Line(screen.Faint.Text("%s", now.UTC().Format("15:04:05 UTC")))
	}
	if err := k.show(status); !errors.Is(err, errProblem) {
		return current, err
	}
	return current, nil
}
