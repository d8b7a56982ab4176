package cli

import (
	"github.com/urfave/cli/v2"

	"github.com/unmoor-io/unmoor/app/cli/ask"
	"github.com/unmoor-io/unmoor/app/cli/report"
)

func planCommand() *cli.Command {
	return &cli.Command{
		Name: "plan", ArgsUsage: "NODE", Action: onConsole(runPlan), Flags: clusterFlags(supposeFlags()...),
		Usage: "see what would happen, pod by pod, if a node died now",
	}
}

func runPlan(k console) error {
	node, err := oneObject(k.Context, "node")
	if err != nil {
		return err
	}
	plan, err := reading(k, k.String(flagNamespace), false, func(r ask.Reader) (report.Plan, error) { return r.Plan(k.ctx(), node) })
	if err != nil {
		return err
	}
	return k.show(plan)
}
