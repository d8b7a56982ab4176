// Package binaries finds, downloads or builds the programs of a control plane.
package binaries

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

// Source is where the programs come from.
type Source string

// The sources, in the order in which Find tries them.
const (
	Installed Source = "installed" // KUBEBUILDER_ASSETS, then PATH
	Conda     Source = "conda"
	Modules   Source = "modules"
)

// SourceVariable names the environment variable that forces one Source.
const SourceVariable = "UNMOOR_CONTROL_PLANE"

// Program is the file name of one part of the control plane.
type Program string

// The programs of a control plane.
const (
	Etcd              Program = "etcd"
	APIServer         Program = "kube-apiserver"
	ControllerManager Program = "kube-controller-manager"
	Scheduler         Program = "kube-scheduler"
)

var programs = []Program{Etcd, APIServer, ControllerManager, Scheduler}

// Paths has the absolute path of every Program.
type Paths map[Program]string

// Find returns the programs from the first source that has all of them. It
// writes to progress only when there is something to download or build.
func Find(ctx context.Context, progress io.Writer) (Paths, error) {
	switch forced := Source(os.Getenv(SourceVariable)); forced {
	case Installed:
		return findInstalled()
	case Conda:
		return fromConda(ctx, progress)
	case Modules:
		return fromModules(ctx, progress)
	case "":
		return findAnywhere(ctx, progress)
	default:
		return nil, fmt.Errorf("%s is %q: use %s, %s or %s", SourceVariable, forced, Installed, Conda, Modules)
	}
}

func findAnywhere(ctx context.Context, progress io.Writer) (Paths, error) {
	if paths, err := findInstalled(); err == nil {
		return paths, nil
	}
	if _, err := exec.LookPath("micromamba"); err == nil {
		paths, err := fromConda(ctx, progress)
		if err == nil || ctx.Err() != nil {
			return paths, err
		}
		// conda-forge does not have these packages for every platform.
		fmt.Fprintf(progress, "Falling back to Go modules: %v\n", err)
	}
	return fromModules(ctx, progress)
}

func findInstalled() (Paths, error) {
	paths := Paths{}
	for _, program := range programs {
		path, err := lookUp(program)
		if err != nil {
			return nil, fmt.Errorf("%s is in neither KUBEBUILDER_ASSETS nor PATH: %w", program, err)
		}
		if paths[program], err = filepath.Abs(path); err != nil {
			return nil, err
		}
	}
	return paths, nil
}

func lookUp(program Program) (string, error) {
	if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" {
		if path, err := exec.LookPath(filepath.Join(assets, string(program))); err == nil {
			return path, nil
		}
	}
	return exec.LookPath(string(program))
}
