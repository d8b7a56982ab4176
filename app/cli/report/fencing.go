package report

import (
	"fmt"

	"github.com/unmoor-io/unmoor/controller/fencing/method"
	"github.com/unmoor-io/unmoor/controller/selection"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/profile"
)

// Fencing is a method, and where it comes from.
type Fencing struct {
	method.Choice
	// StorageClass is set if it is the source. Profile is the one that fits, even if it is not the source.
	StorageClass string       `json:"storageClass,omitempty"`
	Profile      profile.Name `json:"profile,omitempty"`
	// ClassDeleted is true if that StorageClass is gone, and its last annotation counts.
	ClassDeleted bool `json:"storageClassDeleted,omitempty"`
}

// FencingOf gives the method that the manager would choose for a volume.
func FencingOf(mount cluster.Mount, cfg settings.Settings) Fencing {
	f := Fencing{Choice: method.For(mount, cfg.Fencing), Profile: mount.Profile}
	if f.Source == method.StorageClass {
		f.StorageClass, f.ClassDeleted = mount.Class.Name, mount.Class.Deleted
	}
	return f
}

// origin completes a sentence that begins with the method.
func (f Fencing) origin() string {
	source := map[method.Source]string{
		method.StorageClass:  "StorageClass " + f.StorageClass,
		method.DriverEntry:   fmt.Sprintf("its entry in %s", settings.NameDriverFencing),
		method.Profile:       fmt.Sprintf("the built-in profile %q", f.Profile),
		method.WildcardEntry: fmt.Sprintf("the entry * in %s", settings.NameDriverFencing),
	}[f.Source]
	if f.ClassDeleted {
		source = "the deleted " + source
	}
	switch {
	case f.Source == method.Default:
		return "by default"
	case f.Override == method.SharedFileSystem:
		return fmt.Sprintf("because no detach cuts off a shared file system, although %s asks for one", source)
	case f.Override == method.NoAttachment:
		return fmt.Sprintf("because there is no attachment to detach, although %s asks for that", source)
	case f.Override == method.InvalidAnnotation:
		return fmt.Sprintf("because the annotation %s of %s is invalid", types.FencingAnnotation, source)
	case f.Override == method.UnreadAnnotation:
		return fmt.Sprintf("because %s cannot be read", source)
	default:
		return "from " + source
	}
}

func (f Fencing) String() string { return fmt.Sprintf("%s, %s", f.Method, f.origin()) }

func (f Fencing) withCaveat() string {
	if f.Method == settings.None && !f.IsForcedAttach() {
		return f.String() + ", so nothing is proved"
	}
	return f.String()
}

// Volume is one of a pod's volumes that needs proof.
type Volume struct {
	// Name is the PersistentVolume's, or for an inline volume the one that Kubernetes gives it.
	Name   string `json:"name"`
	Driver string `json:"driver"`
	Fencing
}

func volumesOf(pod cluster.Workload, cfg settings.Settings) []Volume {
	volumes := []Volume{}
	for _, mount := range pod.Mounts {
		if !mount.ReadOnly && !selection.PinnedTo(mount.Volume, pod.Node) {
			volumes = types.AppendNew(volumes, Volume{mount.String(), mount.Driver, FencingOf(mount, cfg)})
		}
	}
	return volumes
}

func annotateClass(class string, m settings.Method) types.Command {
	return types.NewCommand("kubectl", "annotate", "--overwrite", "storageclass", class, fmt.Sprintf("%s=%s", types.FencingAnnotation, m))
}
