package process_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/cluster/process"
)

const parentVariable = "PROCESS_TEST_PARENT"

func TestMain(m *testing.M) {
	if os.Getenv(parentVariable) == "" {
		m.Run()
	} else if err := actAsParent(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// actAsParent starts a child that shares its standard output, prints the name of
// a temporary directory, and waits to be killed.
func actAsParent() error {
	dir, remove, err := process.TempDir("process-test-")
	if err != nil {
		return err
	}
	cmd := exec.Command("sleep", "120")
	cmd.ExtraFiles = []*os.File{os.Stdout}
	child, err := process.Start(cmd, filepath.Join(dir, "log"))
	if err != nil {
		return err
	}
	fmt.Println(dir)
	<-child.Done()
	return remove()
}

func TestNothingOutlivesAKilledParent(t *testing.T) {
	output, input, err := os.Pipe()
	must(t, err)
	defer output.Close()
	must(t, output.SetReadDeadline(time.Now().Add(time.Minute)))
	parent := exec.Command(os.Args[0])
	parent.Env, parent.Stdout, parent.Stderr = append(os.Environ(), parentVariable+"=1"), input, os.Stderr
	must(t, parent.Start())
	must(t, input.Close())
	dir, err := bufio.NewReader(output).ReadString('\n')
	must(t, err)

	must(t, parent.Process.Kill())
	_ = parent.Wait()

	// The pipe ends only when the child, which holds it too, is dead.
	if _, err := io.ReadAll(output); err != nil {
		t.Errorf("the child lives on: %v", err)
	}
	must(t, await.Eventually(t.Context(), time.Minute, "the directory to go", func(context.Context) error {
		if _, err := os.Stat(strings.TrimSpace(dir)); !os.IsNotExist(err) {
			return fmt.Errorf("%s remains", dir)
		}
		return nil
	}))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
