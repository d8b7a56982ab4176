// Package method says which fencing method a volume gets, and where that comes from.
package method

import (
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/profile"
)

// Source is where a method comes from. The commands print it as JSON.
type Source string

// The sources, in the order in which they apply.
const (
	StorageClass  Source = "StorageClass"
	DriverEntry   Source = "DriverEntry"
	Profile       Source = "Profile"
	WildcardEntry Source = "WildcardEntry"
	Default       Source = "Default"
)

// Override is why a volume gets node-off, although its Source may ask for something else.
type Override string

// The overrides.
const (
	SharedFileSystem  Override = "SharedFileSystem"
	NoAttachment      Override = "NoAttachment"
	InvalidAnnotation Override = "InvalidAnnotation"
	// UnreadAnnotation means that StorageClasses cannot be watched.
	UnreadAnnotation Override = "UnreadAnnotation"
)

// Choice is a volume's method.
type Choice struct {
	Method   settings.Method `json:"method"`
	Source   Source          `json:"source"`
	Override Override        `json:"override,omitempty"`
}

// IsForcedAttach tells the none of such a profile from that of an administrator, who accepts two writers.
func (c Choice) IsForcedAttach() bool { return c.Method == settings.None && c.Source == Profile }

// For chooses a volume's method.
func For(mount cluster.Mount, entries settings.Fencing) Choice {
	choice := requested(mount.Volume, entries)
	switch {
	case choice.Method != settings.Detach:
	case mount.SharedFileSystem:
		choice.Method, choice.Override = settings.NodeOff, SharedFileSystem
	case mount.SkipsAttach || mount.Handle == "":
		choice.Method, choice.Override = settings.NodeOff, NoAttachment
	}
	return choice
}

func requested(volume cluster.Volume, entries settings.Fencing) Choice {
	if volume.Class.Unknown {
		return Choice{settings.NodeOff, StorageClass, UnreadAnnotation}
	}
	if text := Annotation(volume.Class); text != "" {
		method, err := settings.ParseMethod(text)
		if err != nil {
			return Choice{settings.NodeOff, StorageClass, InvalidAnnotation}
		}
		return Choice{Method: method, Source: StorageClass}
	}
	if method := entries.Named(volume.Driver); method != "" {
		return Choice{Method: method, Source: DriverEntry}
	}
	if volume.Profile != "" {
		return Choice{Method: OfProfile(profile.Named(volume.Profile)), Source: Profile}
	}
	if method := entries.Others(); method != "" {
		return Choice{Method: method, Source: WildcardEntry}
	}
	return Choice{Method: settings.NodeOff, Source: Default}
}

// Annotation returns the text that counts for the class. It outlives the class, so that a deletion never allows more.
// Only none does not: anything else is stricter, and two writers are not accepted on the word of an object that nobody can see.
func Annotation(class cluster.StorageClass) string {
	if method, _ := settings.ParseMethod(class.Fencing); class.Deleted && method == settings.None {
		return ""
	}
	return class.Fencing
}

// OfProfile returns the method that a built-in profile gives.
func OfProfile(p profile.Profile) settings.Method {
	switch p.Fence {
	case profile.Detach:
		return settings.Detach
	case profile.NetworkFence:
		return settings.NetworkFence
	case profile.ForcedAttach:
		return settings.None
	default:
		return settings.NodeOff
	}
}
