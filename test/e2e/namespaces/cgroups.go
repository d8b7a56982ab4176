//go:build linux

package namespaces

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/moby/sys/mountinfo"

	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/cluster/process"
)

// cgroups is one cgroup's directory in each hierarchy. The first is in the v2
// hierarchy, which a v1 machine has too, though with few controllers or none. Its
// freezer is the one to use, since v1's keeps even SIGKILL from a process.
type cgroups []string

func ownCgroups() (cgroups, error) {
	mounts, err := mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup", "cgroup2"))
	if err != nil {
		return nil, err
	}
	membership, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	var v1, v2 cgroups
	for line := range strings.Lines(string(membership)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		controller, _, _ := strings.Cut(fields[1], ",")
		i := slices.IndexFunc(mounts, func(m *mountinfo.Info) bool {
			if m.FSType == "cgroup2" {
				return controller == ""
			}
			return m.FSType == "cgroup" && slices.Contains(strings.Split(m.VFSOptions, ","), controller)
		})
		if i < 0 {
			continue
		}
		dir := filepath.Join(mounts[i].Mountpoint, strings.TrimPrefix(fields[2], mounts[i].Root))
		if controller == "" {
			v2 = cgroups{dir}
		} else {
			v1 = append(v1, dir)
		}
	}
	if v2 == nil {
		return nil, errors.New("freezing a node needs cgroup2 mounted, beside v1 if need be: " +
			"mkdir /run/cgroup2 && mount -t cgroup2 none /run/cgroup2")
	}
	return append(v2, v1...), nil
}

func (c cgroups) child(name string) cgroups {
	children := make(cgroups, len(c))
	for i, dir := range c {
		children[i] = filepath.Join(dir, name)
	}
	return children
}

func (c cgroups) onlyV2() bool { return len(c) == 1 }

// vacate moves this process one level down on a v2 machine, where only the root
// cgroup may both hold processes and pass controllers on.
func (c cgroups) vacate() error {
	if c.delegate() == nil {
		return nil
	}
	if members, err := os.ReadFile(filepath.Join(c[0], "cgroup.procs")); err != nil || len(strings.Fields(string(members))) > 1 {
		return errors.Join(err, fmt.Errorf("real nodes need a cgroup to themselves, and %s has other processes: "+
			"run this under systemd-run --scope --property Delegate=yes", c[0]))
	}
	return c.pushDown("supervisor")
}

// pushDown moves the cgroup's processes into a new child, and passes the
// controllers on.
func (c cgroups) pushDown(name string) error {
	leaf := c.child(name)
	if err := leaf.create(); err != nil {
		return err
	}
	// The members are read again after each move, since a node's first process may still start its one child.
	for i := 0; i < len(c); {
		members, err := os.ReadFile(filepath.Join(c[i], "cgroup.procs"))
		if err != nil {
			return err
		}
		if len(members) == 0 {
			i++
			continue
		}
		if err := write(leaf[i], "cgroup.procs", strings.Fields(string(members))[0]); err != nil {
			return err
		}
	}
	return c.delegate()
}

// delegate lets the cgroup's children use its controllers, as they always can on v1.
func (c cgroups) delegate() error {
	if !c.onlyV2() {
		return nil
	}
	controllers, err := os.ReadFile(filepath.Join(c[0], "cgroup.controllers"))
	if err != nil {
		return err
	}
	return write(c[0], "cgroup.subtree_control", "+"+strings.Join(strings.Fields(string(controllers)), " +"))
}

func (c cgroups) create() error {
	for _, dir := range c {
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
	}
	// A v1 cpuset starts with no processors and no memory.
	for _, dir := range c[1:] {
		for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
			if inherited, err := os.ReadFile(filepath.Join(filepath.Dir(dir), file)); err == nil {
				if err := write(dir, file, string(inherited)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// join returns the start of a command line that runs the rest of it in the cgroups.
func (c cgroups) join() []string {
	const script = `while [ "$1" != -- ]; do echo 0 >"$1/cgroup.procs" || exit; shift; done; shift; exec "$@"`
	return slices.Concat([]string{"/bin/sh", "-c", script, "join"}, c, []string{"--"})
}

func (c cgroups) awaitEvent(ctx context.Context, event string) error {
	return await.Eventually(ctx, time.Minute, "the cgroup to say "+event, func(context.Context) error { return c.says(event) })
}

func (c cgroups) says(event string) error {
	events, err := os.ReadFile(filepath.Join(c[0], "cgroup.events"))
	if err == nil && !strings.Contains(string(events), event) {
		return fmt.Errorf("its state is %q", events)
	}
	return err
}

// removeFinally removes the cgroups and all below them, also if this process is
// killed. It tries for a while, as a cgroup is busy until its processes have died.
func (c cgroups) removeFinally() (func() error, error) {
	remove, err := process.Finally(`for attempt in $(seq 300); do
		left=
		for dir; do [ ! -d "$dir" ] || find "$dir" -depth -type d -exec rmdir {} + || left=yes; done
		[ -n "$left" ] || exit 0
		sleep 0.1
	done; exit 1`, c...)
	return func() error {
		if err := remove(); err != nil {
			return fmt.Errorf("removing the cgroups %s: %w", c, err)
		}
		return nil
	}, err
}

func write(dir, file, content string) error {
	return os.WriteFile(filepath.Join(dir, file), []byte(content), 0o644)
}
