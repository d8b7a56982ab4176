package app

import (
	"strings"
	"testing"

	"github.com/urfave/cli/v2"
)

func TestFlagsMayStandAnywhere(t *testing.T) {
	for typed, want := range map[string]string{
		"unmoor confirm-off node-1 --yes -n ops":    "unmoor confirm-off --yes -n ops node-1",
		"unmoor --kubeconfig k confirm-off node-1":  "unmoor confirm-off --kubeconfig k node-1",
		"unmoor confirm-off node-1 --namespace=ops": "unmoor confirm-off --namespace=ops node-1",
		"unmoor --version":                          "unmoor --version",
	} {
		if got := strings.Join(flagsFirst([]*cli.Command{confirmOffCommand()}, strings.Fields(typed)), " "); got != want {
			t.Errorf("%q became %q, want %q", typed, got, want)
		}
	}
}

func TestAUsageErrorIsOneLine(t *testing.T) {
	for typed, want := range map[string]string{
		"unmoor mangler":                   `"mangler" is not a command`,
		"unmoor manager --nope":            "see: unmoor manager --help",
		"unmoor cleanup node-1":            `unexpected argument "node-1"`,
		"unmoor restart db --timeout 2":    "3s or more",
		"unmoor restart db --timeout soon": `"soon" is not a duration`,
		"unmoor confirm-off a b":           "name one node",
	} {
		var output strings.Builder
		code := Run(t.Context(), strings.Fields(typed), Streams{Out: &output, Err: &output})
		if code != 1 || !strings.Contains(output.String(), want) || strings.Count(output.String(), "\n") != 1 {
			t.Errorf("%q exits with %d and prints %q, want %q", typed, code, output.String(), want)
		}
	}
}
