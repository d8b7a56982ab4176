package report

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/app/cli/screen"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// SettingState says whether a value has taken effect.
type SettingState string

// The states.
const (
	// Applied means that a manager has read this very value.
	Applied SettingState = "Applied"
	// Pending means that none has yet.
	Pending SettingState = "Pending"
	Invalid SettingState = "Invalid"
)

// Setting is one setting as it is stored.
type Setting struct {
	Name settings.Name `json:"name"`
	// Value is in its canonical form, or as it is stored if it is invalid.
	Value   string       `json:"value"`
	Default string       `json:"default"`
	State   SettingState `json:"state"`
	// Chart is the value in the chart, or in the default-setting ConfigMap, if that is another.
	Chart *string `json:"chart,omitempty"`
	// Message says why the value is invalid, or warns of a valid one.
	Message string `json:"message,omitempty"`

	// warning is Message in its parts.
	warning types.Verdict
}

// NewSetting reads one setting, whose object may be missing. The name may also be that of an object which is no known setting.
func NewSetting(stored cluster.StoredSettings, name settings.Name) Setting {
	r := Setting{Name: name, State: Pending}
	if d, err := settings.Lookup(string(name)); err == nil {
		r.Value, r.Default = d.Default, d.Default
	}
	object := settings.Recall(stored).Find(string(name))
	if object == nil {
		return r
	}
	if value, differs := settings.Overridden(stored)[name]; differs {
		r.Chart = &value
	}
	var err error
	if r.Value, err = settings.Understood(object); err != nil {
		r.Value, r.State, r.Message = string(object.Value), Invalid, err.Error()
		return r
	}
	applied := meta.FindStatusCondition(object.Status.Conditions, v1alpha1.SettingApplied)
	if applied != nil && applied.ObservedGeneration == object.Generation {
		r.State = Applied
		warning := meta.FindStatusCondition(object.Status.Conditions, v1alpha1.SettingWarning)
		if warning != nil && warning.Status == metav1.ConditionTrue {
			r.Message, r.warning.Message = warning.Message, warning.Message
		}
		if drivers := object.Status.DriversWithoutFencing; len(drivers) > 0 {
			r.warning = settings.Load(stored).NoFencingWarning(drivers)
		}
	}
	return r
}

// Problem is true for an invalid value.
func (r Setting) Problem() bool { return r.State == Invalid }

// Write prints the value alone, for scripts.
func (r Setting) Write(s *screen.Screen, _ Invocation) { s.Say("%s", r.Value) }

func (r Setting) stateSpan() screen.Span {
	return map[SettingState]screen.Style{Applied: screen.Green, Pending: screen.Yellow, Invalid: screen.Red}[r.State].Text("%s", r.State)
}

// Settings is every setting.
type Settings struct {
	Namespace string    `json:"namespace"`
	Settings  []Setting `json:"settings"`
	// ConfigMapProblems says why the default-setting ConfigMap keeps failovers from starting.
	ConfigMapProblems []string `json:"configMapProblems"`
}

// NewSettings lists the settings in the order of the reference, and then the Setting objects with unknown names.
func NewSettings(stored cluster.StoredSettings) Settings {
	r := Settings{Namespace: stored.Namespace, ConfigMapProblems: []string{}}
	names := settings.Names()
	for _, object := range stored.Settings {
		if name := settings.Name(object.Name); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for _, name := range names {
		r.Settings = append(r.Settings, NewSetting(stored, name))
	}
	for _, problem := range settings.Load(stored).Problems {
		if problem.Name == "" {
			r.ConfigMapProblems = append(r.ConfigMapProblems, problem.Message)
		}
	}
	return r
}

// Problem is true if anything is invalid.
func (r Settings) Problem() bool {
	return len(r.ConfigMapProblems) > 0 || slices.ContainsFunc(r.Settings, Setting.Problem)
}

// Write implements Report.
func (r Settings) Write(s *screen.Screen, invocation Invocation) {
	table := screen.NewTable("NAME", "STATE", "VALUE")
	for _, setting := range r.Settings {
		value := screen.Span{Text: setting.Value}
		if setting.Value == setting.Default {
			value.Style = screen.Faint
		}
		table.Add(screen.Text("%s", setting.Name), setting.stateSpan(), value)
	}
	s.Table(table)
	for _, setting := range r.Settings {
		if setting.Chart != nil {
			s.Line()
			s.Paragraph(screen.Faint.Text("Changed: "), OverriddenText(setting.Name, *setting.Chart)+". "+OverriddenAdvice)
		}
	}
	writeRemarks(s, invocation, r.remarks(settings.Names()))
}

// OverriddenAdvice follows OverriddenText.
const OverriddenAdvice = "An upgrade keeps your change. Make it in the chart's values too, or a new install would undo it."

// OverriddenText says that a setting no longer has the chart's value.
func OverriddenText(name settings.Name, chart string) string {
	return fmt.Sprintf("%s was changed after the chart had set it to %s", name, quoted(chart))
}

// Remark is a refusal or a warning.
type Remark struct {
	Invalid bool   `json:"invalid"`
	Message string `json:"message"`

	warning types.Verdict
}

func (r Settings) remarks(warnOf []settings.Name) []Remark {
	remarks := []Remark{}
	for _, setting := range r.Settings {
		switch warning := (Remark{Message: setting.Message, warning: setting.warning}); {
		case setting.State == Invalid:
			remarks = append(remarks, Remark{Invalid: true, Message: fmt.Sprintf("%s: %s", setting.Name, setting.Message)})
		// One warning can stand on several Settings.
		case setting.Message != "" && slices.Contains(warnOf, setting.Name) && !slices.Contains(remarks, warning):
			remarks = append(remarks, warning)
		}
	}
	for _, problem := range r.ConfigMapProblems {
		remarks = append(remarks, Remark{Invalid: true, Message: problem})
	}
	return remarks
}

func writeRemarks(s *screen.Screen, invocation Invocation, remarks []Remark) {
	for _, remark := range remarks {
		s.Line()
		if remark.Invalid {
			s.Paragraph(screen.Red.Text("Invalid: "), remark.Message+". No failover starts until this is corrected.")
		} else {
			invocation.explain(s, screen.Yellow.Text("Warning: "), remark.warning)
		}
	}
}

// Change is what settings set and apply did.
type Change struct {
	Changes []ValueChange `json:"changes"`
	// Remarks are about the named settings, and about anything else that is invalid.
	Remarks []Remark `json:"remarks"`

	// read is true if a manager has read every write, also one to a setting that was not named.
	read bool
}

// ValueChange is one setting that was named.
type ValueChange struct {
	Name    settings.Name `json:"name"`
	From    string        `json:"from"`
	To      string        `json:"to"`
	Changed bool          `json:"changed"`
	State   SettingState  `json:"state"`
}

// NewChange compares the named settings.
func NewChange(values settings.File, before, after cluster.StoredSettings, read bool) Change {
	// The manager may not have come round to the other settings' warnings yet.
	r := Change{Changes: []ValueChange{}, Remarks: NewSettings(after).remarks(values.Names()), read: read}
	for _, name := range values.Names() {
		// The value that is there now is the truth, even if someone has overwritten ours.
		old, now := NewSetting(before, name), NewSetting(after, name)
		r.Changes = append(r.Changes, ValueChange{name, old.Value, now.Value, old.Value != now.Value, now.State})
	}
	return r
}

// Problem is true if something else is invalid, which keeps the new values from doing anything.
func (r Change) Problem() bool {
	return slices.ContainsFunc(r.Remarks, func(r Remark) bool { return r.Invalid })
}

// Write implements Report.
func (r Change) Write(s *screen.Screen, invocation Invocation) {
	for _, change := range r.Changes {
		was := "unchanged"
		if change.Changed {
			was = "was " + quoted(change.From)
		}
		s.Line(screen.Text("%s: %s ", change.Name, quoted(change.To)), screen.Faint.Text("(%s)", was))
	}
	switch {
	case len(r.Changes) == 0:
		s.Say("The file has no values.")
	case !r.read || slices.ContainsFunc(r.Changes, func(c ValueChange) bool { return c.State != Applied }):
		s.Line(screen.Yellow.Text("Stored, but no manager has read it yet. One will when it runs."))
	default:
		s.Line(screen.Green.Text("In force."))
	}
	writeRemarks(s, invocation, r.Remarks)
}

// Values is a default-setting file as it is understood.
type Values struct {
	Values settings.File `json:"values"`
}

// Problem is false, because an invalid file gives an error and no Values.
func (Values) Problem() bool { return false }

// Write prints a file that reads the same.
func (r Values) Write(s *screen.Screen, _ Invocation) {
	if len(r.Values) == 0 {
		s.Say("# The file has no values.")
	}
	for _, name := range r.Values.Names() {
		s.Say("%s: %s", name, quoted(r.Values[name]))
	}
}

// quoted makes a canonical value valid YAML. Such a value has no quote or backslash of its own.
// A namespace may be named null, which YAML would read as an empty list.
func quoted(value string) string {
	if value == "" || value == "null" || value[0] == '*' {
		return `"` + value + `"`
	}
	return value
}
