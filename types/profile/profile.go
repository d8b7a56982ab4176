// Package profile holds what is known of each storage driver, as one table of data.
package profile

import (
	"regexp"
	"slices"
	"strings"
)

// Name identifies a profile. NodeFailovers store it, so it must not change.
type Name string

// Fence is what cuts a running node off from a volume.
type Fence int

// The fences.
const (
	// NoFence means that nothing is known to, short of turning the machine off.
	NoFence Fence = iota
	Detach
	NetworkFence
	// ForcedAttach means that the next attach takes the disk from the old machine, so that nothing need be done before it.
	ForcedAttach
)

// Profile describes one kind of volume of one driver.
type Profile struct {
	Name Name
	// Driver is a CSI driver's name, or an in-tree volume's type. A leading "*." stands for any prefix or none,
	// and "*" for any name.
	Driver string
	// Only holds alternatives. If there are none, the profile takes all the driver's volumes that no earlier one took.
	Only  []Condition
	Fence Fence
	// SharedFileSystem is true of a kind that no detach can cut off, whoever asks for one.
	SharedFileSystem bool
	// NeedsNode is true if the driver reports a detach as done when it cannot find the Node or its machine, and the platform
	// might then let a second machine attach. A cloud deletes the Node of a machine that it cannot find, so a missing Node is
	// the sign of both. It is false where the driver asks the platform, and that gives a disk to one machine at a time.
	NeedsNode bool
	// Note says in whole sentences what an administrator should know. It may be empty.
	Note string
	// Repository and File are the source that was read.
	Repository, File string
	// Run is true if the fence was also tried on the real storage system.
	Run bool
}

// Condition is one test of a volume.
type Condition struct {
	// Text says what it tests, for the manual.
	Text string
	// Pattern must match the attribute, or the handle if Attribute is empty. If it is nil, the volume must allow several nodes.
	Attribute string
	Pattern   *regexp.Regexp
	// AnyCase is true if the driver reads the attribute's key in any case.
	AnyCase bool
}

// Volume is what profiles look at.
type Volume struct {
	Driver, Handle string
	Attributes     map[string]string
	MultiNode      bool
}

// Of returns the first profile of the Table that fits the volume. It is zero if none does.
func Of(volume Volume) Profile {
	for i := range Table {
		if p := &Table[i]; p.names(volume.Driver) && (len(p.Only) == 0 || slices.ContainsFunc(p.Only, volume.meets)) {
			return *p
		}
	}
	return Profile{}
}

// Named returns the profile of that name. It is zero if there is none.
func Named(name Name) Profile { return byName[name] }

var byName = func() map[Name]Profile {
	profiles := map[Name]Profile{}
	for _, p := range Table {
		profiles[p.Name] = p
	}
	return profiles
}()

func (p *Profile) names(driver string) bool {
	suffix, open := strings.CutPrefix(p.Driver, "*")
	matchesWildcard := open && (strings.HasSuffix(driver, suffix) || driver == strings.TrimPrefix(suffix, "."))
	return driver == p.Driver || matchesWildcard
}

func (v Volume) meets(c Condition) bool {
	switch {
	case c.Pattern == nil:
		return v.MultiNode
	case c.Attribute == "":
		return c.Pattern.MatchString(v.Handle)
	case c.AnyCase:
		for key, value := range v.Attributes {
			if strings.EqualFold(key, c.Attribute) && c.Pattern.MatchString(value) {
				return true
			}
		}
		return false
	default:
		return c.Pattern.MatchString(v.Attributes[c.Attribute])
	}
}

var multiNode = Condition{Text: "the access modes allow several nodes"}

func handle(text, pattern string) Condition {
	return Condition{Text: "the handle " + text, Pattern: regexp.MustCompile(pattern)}
}

func handlePrefix(prefix string) Condition {
	return handle("starts with `"+prefix+"`", "^"+regexp.QuoteMeta(prefix))
}

func keyed(key, text, pattern string) Condition {
	return Condition{Text: "`" + key + "` " + text, Attribute: key, Pattern: regexp.MustCompile(pattern)}
}

// attribute takes the values in any case.
func attribute(key string, values ...string) Condition {
	return keyed(key, "is `"+strings.Join(values, "` or `")+"`", "^(?i:"+strings.Join(values, "|")+")$")
}

// enabled reads the attribute as strconv.ParseBool does.
func enabled(key string) Condition {
	return keyed(key, "is true", "^(1|t|T|true|True|TRUE)$")
}

func present(key string) Condition { return keyed(key, "is set", ".") }

// aboveOne takes the key in any case.
func aboveOne(key string) Condition {
	c := keyed(key, "is above 1", `^\+?0*([2-9]|[1-9][0-9]+)$`)
	c.AnyCase = true
	return c
}
