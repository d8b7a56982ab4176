package settings

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

const coreGroup = "core"

// OwnerKind is a kind of controller, in lower case.
type OwnerKind struct {
	// Group is empty for any group, and "core" for the core group.
	Group string
	// Name is the kind or its plural.
	Name string
}

func (k OwnerKind) String() string {
	if k.Group == "" {
		return k.Name
	}
	return k.Group + "/" + k.Name
}

// Matches reports whether the entry covers a controller of this group and kind.
func (k OwnerKind) Matches(group, kind string) bool {
	if group == "" {
		group = coreGroup
	}
	if k.Group != "" && k.Group != group {
		return false
	}
	// An owner reference has no plural, so every regular one is tried.
	kind = strings.ToLower(kind)
	return slices.Contains([]string{kind, kind + "s", kind + "es", strings.TrimSuffix(kind, "y") + "ies"}, k.Name)
}

// OwnerKinds is a list of kinds of controller.
type OwnerKinds []OwnerKind

// Match returns the first entry that covers a controller of this group and kind.
func (kinds OwnerKinds) Match(group, kind string) (OwnerKind, bool) {
	for _, k := range kinds {
		if k.Matches(group, kind) {
			return k, true
		}
	}
	return OwnerKind{}, false
}

// Unknown returns the entries that cover none of a cluster's kinds.
func (kinds OwnerKinds) Unknown(served []schema.GroupKind) (unknown []string) {
	for _, entry := range kinds {
		if !slices.ContainsFunc(served, func(k schema.GroupKind) bool { return entry.Matches(k.Group, k.Kind) }) {
			unknown = append(unknown, entry.String())
		}
	}
	return unknown
}

var (
	kindName   = regexp.MustCompile(`^[a-z][a-z0-9]*$`)
	groupName  = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`)
	apiVersion = regexp.MustCompile(`^v[0-9]+((alpha|beta)[0-9]+)?$`)
	slash      = regexp.MustCompile(` */ *`)

	shortNames = map[string]string{
		"sts": "statefulset", "deploy": "deployment", "rs": "replicaset",
		"ds": "daemonset", "rc": "replicationcontroller", "cj": "cronjob",
	}

	ownerKindsSyntax = list("a comma-separated list of kinds such as StatefulSet, apps/StatefulSet or statefulsets.apps",
		`([-a-z0-9.]+ */ *){0,2}[a-z][-a-z0-9.]*`, ParseOwnerKind, func(s *Settings, kinds []OwnerKind) error {
			s.ControllerBlacklist = kinds
			return nil
		})
)

// ParseOwnerKind reads Kind, group/Kind, group/version/Kind, or kubectl's kinds.group
// and kinds.version.group. The version is dropped: an owner is the same in all of them.
func ParseOwnerKind(entry string) (OwnerKind, error) {
	parts := slash.Split(strings.ToLower(entry), -1)
	name, qualifiers := parts[len(parts)-1], parts[:len(parts)-1]
	if kind, group, dotted := strings.Cut(name, "."); dotted && len(qualifiers) == 0 {
		name, qualifiers = kind, []string{group}
		if version, rest, found := strings.Cut(group, "."); found && apiVersion.MatchString(version) {
			qualifiers = []string{rest, version}
		}
	}

	kind := OwnerKind{Name: name}
	if long, short := shortNames[name]; short {
		kind.Name = long
	}
	switch {
	case len(qualifiers) == 0:
	case len(qualifiers) == 1 && apiVersion.MatchString(qualifiers[0]):
		if qualifiers[0] != "v1" {
			return OwnerKind{}, fmt.Errorf("%s has a version but no group", quote(entry))
		}
		kind.Group = coreGroup
	case len(qualifiers) == 1, len(qualifiers) == 2 && apiVersion.MatchString(qualifiers[1]):
		kind.Group = qualifiers[0]
		if !groupName.MatchString(kind.Group) || apiVersion.MatchString(kind.Group) {
			return OwnerKind{}, fmt.Errorf("%s has no valid API group", quote(entry))
		}
	default:
		return OwnerKind{}, fmt.Errorf("%s is neither group/Kind nor group/version/Kind", quote(entry))
	}
	if !kindName.MatchString(name) || apiVersion.MatchString(name) {
		return OwnerKind{}, fmt.Errorf("%s does not name a kind", quote(entry))
	}
	return kind, nil
}
