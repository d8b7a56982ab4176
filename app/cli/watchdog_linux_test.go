package cli

import (
	"os/signal"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheFeederGetsJustItsThreeArguments(t *testing.T) {
	// The feeder ignores the signals that end a process.
	t.Cleanup(func() { signal.Reset() })
	output, _ := run(t, "", "unmoor", feederName, filepath.Join(t.TempDir(), "watchdog"), "soon", "0")
	if !strings.Contains(output, `parsing "soon"`) {
		t.Errorf("it did not read the second as its deadline: %s", output)
	}
}
