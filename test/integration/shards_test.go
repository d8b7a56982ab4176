package integration

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
)

var shards = flag.Int("shards", 3, "how many control planes share a run of all the tests")

// dirVariable tells a shard where the binary is, and where to leave what it saw.
const dirVariable = "UNMOOR_TEST_SHARD_DIR"

func runsEverything() bool {
	if testing.Short() {
		return false
	}
	isSet := func(name string) bool { return flag.Lookup(name).Value.String() != "" }
	return !slices.ContainsFunc([]string{"test.run", "test.skip", "test.list"}, isSet)
}

// runShards deals the tests out to copies of this program. Most of them must run alone on
// their control plane, and spend their time waiting for Kubernetes.
func runShards(dir string) error {
	again := func(selection string) *exec.Cmd {
		cmd := exec.Command(os.Args[0], append(slices.Clone(os.Args[1:]), selection)...)
		cmd.Env = append(os.Environ(), dirVariable+"="+dir)
		return cmd
	}
	list, err := again("-test.list=^Test").Output()
	if err != nil {
		return fmt.Errorf("listing the tests: %w", err)
	}
	names := make([][]string, *shards)
	for i, name := range strings.Fields(string(list)) {
		names[i%*shards] = append(names[i%*shards], name)
	}
	errs := make([]error, *shards)
	var running sync.WaitGroup
	var printing sync.Mutex
	for i := range names {
		running.Go(func() {
			output, err := again("-test.run=^(" + strings.Join(names[i], "|") + ")$").CombinedOutput()
			if err != nil {
				errs[i] = fmt.Errorf("shard %d: %w", i, err)
			}
			printing.Lock()
			defer printing.Unlock()
			fmt.Print(string(output))
		})
	}
	running.Wait()
	return errors.Join(errs...)
}
