package settings

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/reason"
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
	methodAdvice      = "detach if the driver's detach revokes access, network-fence if it supports csi-addons, " +
		"none if two writers are harmless, or node-off"
)

// AddFencingRemedy is AddFencingCommand, with how to choose the method.
func (s Settings) AddFencingRemedy(drivers ...string) types.Remedy {
	return types.Remedy{
		Text:    fmt.Sprintf("Add an entry with this command, where %s is %s:", methodPlaceholder, methodAdvice),
		Command: s.AddFencingCommand(drivers...),
	}
}

// NoFencingWarning is the warning on a Setting while these drivers have no entry.
func (s Settings) NoFencingWarning(drivers []string) types.Verdict {
	return types.NewVerdict(reason.NoFencing,
		"Pods with volumes of %s will be held when their node fails, unless it is known to be off.", strings.Join(drivers, ", ")).
		Suggest(s.AddFencingRemedy(drivers...))
}

// InvalidVerdict blocks while any setting is invalid.
func (s Settings) InvalidVerdict() types.Verdict {
	if len(s.Problems) == 0 {
		return types.Verdict{}
	}
	message := s.Problems[0].Message
	if more := len(s.Problems) - 1; more > 0 {
		message += fmt.Sprintf(" (and %d more)", more)
	}
	return types.NewVerdict(reason.InvalidSetting, "Nothing new starts until this is corrected: %s", message)
}

// PausedVerdict blocks while unmoor is paused.
func (s Settings) PausedVerdict() types.Verdict {
	if !s.Paused {
		return types.Verdict{}
	}
	return types.NewVerdict(reason.Paused, "unmoor is paused.").
		Suggest(types.Remedy{Text: "To resume:", Command: s.SetCommand(NamePaused, "false")})
}

// Without returns the value of a list that has lost one entry.
func Without[E interface {
	comparable
	fmt.Stringer
}](entries []E, entry E) string {
	return join(slices.DeleteFunc(slices.Clone(entries), func(e E) bool { return e == entry }))
}

// With returns the value of a list that has gained one entry.
func With[E fmt.Stringer](entries []E, entry E) string {
	return join(append(slices.Clone(entries), entry))
}
