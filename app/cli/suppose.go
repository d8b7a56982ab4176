package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/unmoor-io/unmoor/settings"
)

const (
	flagSet      = "set"
	flagSettings = "settings"
)

func supposeFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringSliceFlag{Name: flagSet, Usage: "try `NAME=VALUE` for a setting without storing it; can be repeated"},
		&cli.StringFlag{
			Name: flagSettings, Aliases: []string{"f"},
			Usage: "try the values in a default-setting `FILE` without storing them", TakesFile: true,
		},
		outputFlag(),
	}
}

func (k console) supposed() (values settings.File, err error) {
	values = settings.File{}
	if k.IsSet(flagSettings) {
		if values, err = k.readFile(k.String(flagSettings)); err != nil {
			return nil, err
		}
	}
	for _, pair := range k.StringSlice(flagSet) {
		key, text, paired := strings.Cut(pair, "=")
		if !paired {
			return nil, usageError(k.Context, errors.New("--set takes NAME=VALUE"), true)
		}
		name, value, err := readPair(key, text)
		if err != nil {
			return nil, fmt.Errorf("--set: %w", err)
		}
		values[name] = value
	}
	return values, nil
}
