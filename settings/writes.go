package settings

import (
	"slices"

	"github.com/unmoor-io/unmoor/types/cluster"
)

// Write gives one Setting a canonical value.
type Write struct {
	Name  Name
	Value string
}

// Writes returns the writes that store the values, in their order. Several are made under a pause:
// half of them could allow what neither the old nor the new settings do, such as a policy without its blacklist.
func Writes(stored cluster.StoredSettings, values File) (writes []Write) {
	for _, name := range values.Names() {
		if current, valid := valueOf(stored, name); !valid || current != values[name] {
			writes = append(writes, Write{name, values[name]})
		}
	}
	if len(writes) < 2 {
		return writes
	}
	writes = slices.DeleteFunc(writes, func(w Write) bool { return w.Name == NamePaused })
	// The pause does not stop a failover that has begun. The Table has the vetoes before the
	// fencing, which could release its pod; a dry run must come before that too, and end after it.
	if i := slices.Index(writes, Write{NameDryRun, "true"}); i > 0 {
		writes = slices.Insert(slices.Delete(writes, i, i+1), 0, Write{NameDryRun, "true"})
	}
	paused, valid := valueOf(Recall(stored), NamePaused)
	wanted, named := values[NamePaused]
	switch {
	case !valid && !named && stored.Find(string(NamePaused)) != nil:
		// An invalid value stops new failovers just as well, and is not ours to overwrite.
		return writes
	case paused != "true":
		writes = slices.Insert(writes, 0, Write{NamePaused, "true"})
	}
	if pausedOnlyForWrites := !named && paused != "true"; wanted == "false" || pausedOnlyForWrites {
		writes = append(writes, Write{NamePaused, "false"})
	}
	return writes
}

func valueOf(stored cluster.StoredSettings, name Name) (canonical string, valid bool) {
	setting := stored.Find(string(name))
	if setting == nil {
		return "", false
	}
	canonical, err := Understood(setting)
	return canonical, err == nil
}
