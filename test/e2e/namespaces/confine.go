//go:build linux

package namespaces

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// Confine returns a command that runs a program as the first process of new process,
// mount and cgroup namespaces, in cgroups of the given name that Isolate removes. It
// shares this program's network. That suits a container engine.
func Confine(name string, program ...string) (*exec.Cmd, error) {
	root := cgroups(filepath.SplitList(os.Getenv(cgroupsVariable)))
	if len(root) == 0 {
		return nil, errors.New("call namespaces.Isolate before namespaces.Confine")
	}
	own := root.child(name)
	if err := own.create(); err != nil {
		return nil, err
	}
	line := slices.Concat(own.join(), []string{"unshare", "--pid", "--mount-proc", "--cgroup", "--fork", "--kill-child"}, program)
	return exec.Command(line[0], line[1:]...), nil
}
