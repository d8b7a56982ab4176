package app

import (
	"github.com/urfave/cli/v2"

	"github.com/unmoor-io/unmoor/app/report"
)

func explainCommand() *cli.Command {
	return &cli.Command{
		Name: "explain", ArgsUsage: "POD", Action: onConsole(runExplain),
		Usage: "see why a pod, or the one that it waits for, is not moving, and what would change that",
		Flags: podFlags(outputFlag(), installationFlag(flagOwnNamespace)),
	}
}

func runExplain(k console) error {
	name, err := k.podName()
	if err != nil {
		return err
	}
	s, err := k.survey(k.String(flagOwnNamespace), true)
	if err != nil {
		return err
	}
	cluster, err := s.cluster()
	if err != nil {
		return err
	}
	explanation, err := report.NewExplanation(cluster, name)
	if err != nil {
		return err
	}
	return k.show(explanation)
}
