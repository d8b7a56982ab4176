//go:build linux

package kind

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unmoor-io/unmoor/test/e2e/provider"
)

func TestStartNamesTheOfflineSwitch(t *testing.T) {
	for name, c := range map[string]struct{ docker, want string }{
		"with no engine":   {`echo "no socket" >&2; exit 1`, "no Docker engine answers"},
		"with no registry": {`[ "$1" = version ] || { echo "refused $*" >&2; exit 1; }`, "refused pull kindest/node:v"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			if err := os.WriteFile(filepath.Join(dir, "docker"), []byte("#!/bin/sh\n"+c.docker), 0o755); err != nil {
				t.Fatal(err)
			}
			t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
			t.Setenv(OfflineVariable, "")

			_, err := Start(t.Context(), provider.Options{Workers: 1, Storage: dir})
			if err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), "UNMOOR_KIND_OFFLINE=1") {
				t.Errorf("want %q and the switch in the error, got: %v", c.want, err)
			}
		})
	}
}
