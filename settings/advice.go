package settings

import (
	"fmt"
	"slices"

	"github.com/unmoor-io/unmoor/types"
)

// SetCommand returns the command that gives a setting this value.
func (s Settings) SetCommand(name Name, value string) types.Command {
	words := []string{"unmoor", "settings", "set", string(name), value}
	if s.Namespace != "" && s.Namespace != types.DefaultNamespace {
		words = append(words, "-n", s.Namespace)
	}
	return types.NewCommand(words...)
}

// AddFencingCommand gives drivers an entry and keeps the present ones. It leaves the method
// open, and is refused until that is filled in: a wrong guess pasted in could corrupt a volume.
func (s Settings) AddFencingCommand(drivers ...string) types.Command {
	entries := slices.Clone(s.Fencing)
	for _, driver := range drivers {
		entries = append(entries, FencingEntry{Driver: driver, Method: methodPlaceholder})
	}
	return s.SetCommand(NameDriverFencing, join(entries))
}

const (
	methodPlaceholder = "METHOD"
	methodAdvice      = "detach if the driver's detach revokes access, network-fence if it supports csi-addons, none if two writers are harmless, or node-off"
)

// AddFencingAdvice is AddFencingCommand, with how to choose the method.
func (s Settings) AddFencingAdvice(drivers ...string) string {
	return fmt.Sprintf("%s, where %s is %s", s.AddFencingCommand(drivers...), methodPlaceholder, methodAdvice)
}

// Without returns the value of a list that has lost one entry.
func Without[E interface {
	comparable
	fmt.Stringer
}](entries []E, entry E) string {
	return join(slices.DeleteFunc(slices.Clone(entries), func(e E) bool { return e == entry }))
}
