package report

import (
	"slices"

	"github.com/unmoor-io/unmoor/app/cli/screen"
	"github.com/unmoor-io/unmoor/types"
)

// Area is a part of the check.
type Area string

// The areas.
const (
	InstallationArea Area = "Installation"
	SettingsArea     Area = "Settings"
	DriversArea      Area = "Drivers"
	DevicesArea      Area = "Devices"
	WatchdogsArea    Area = "Watchdogs"
	WorkloadsArea    Area = "Workloads"
)

// Level is how much a finding matters.
type Level string

// The levels. Only Failed makes the command fail.
const (
	OK      Level = "ok"
	Note    Level = "note"
	Warning Level = "warning"
	Failed  Level = "failed"
)

// Topic says what a finding is about: one of these, or a pod's reason.
type Topic string

// The topics.
const (
	KubernetesTopic      Topic = "Kubernetes"
	CRDsTopic            Topic = "CRDs"
	LeaderTopic          Topic = "Leader"
	ReplicasTopic        Topic = "Replicas"
	PermissionsTopic     Topic = "Permissions"
	AdmissionTopic       Topic = "Admission"
	UnreadTopic          Topic = "Unread"
	PolicyTopic          Topic = "Policy"
	KindUnknownTopic     Topic = "KindUnknown"
	OverriddenTopic      Topic = "Overridden"
	StrayKeyTopic        Topic = "StrayKey"
	DurationTopic        Topic = "Duration"
	FencingTopic         Topic = "Fencing"
	FenceDeviceTopic     Topic = "FenceDevice"
	FenceDeviceSetTopic  Topic = "FenceDeviceSet"
	CoverageTopic        Topic = "Coverage"
	FenceTestTopic       Topic = "FenceTest"
	NoFenceDeviceTopic   Topic = "NoFenceDevice"
	VotersTopic          Topic = "Voters"
	WouldMoveTopic       Topic = "WouldMove"
	ControllerTopic      Topic = "Controller"
	NowhereToGoTopic     Topic = "NowhereToGo"
	NoRoomTopic          Topic = "NoRoom"
	VetoUnreadableTopic  Topic = "VetoUnreadable"
	OptInUnreadableTopic Topic = "OptInUnreadable"
	SecondWriterTopic    Topic = "SecondWriter"
	GateTopic            Topic = "ReadinessGate"
)

// Finding is one result of the check.
type Finding struct {
	Area  Area  `json:"area"`
	Level Level `json:"level"`
	Topic Topic `json:"topic"`
	// Subjects are the drivers or workloads concerned. Where Message gives particulars, they are the first's.
	Subjects []string        `json:"subjects"`
	Summary  string          `json:"summary"`
	Message  string          `json:"message,omitempty"`
	Commands []types.Command `json:"commands"`
	// Fencing is set where the finding is about the method of some of a driver's volumes.
	Fencing *Fencing `json:"fencing,omitempty"`
	// Seconds is set where it is about how long a failover would take.
	Seconds int `json:"seconds,omitempty"`
	// WorstSeconds is set beside it if the loss of a controller's leader with the same node would make that longer.
	WorstSeconds int `json:"worstSeconds,omitempty"`
}

// Check is all that would keep a pod from failing over.
type Check struct {
	Mode     Mode      `json:"mode"`
	Findings []Finding `json:"findings"`
}

// NewCheck has no findings yet. The rules that make them are in the package check.
func NewCheck(c Cluster) Check { return Check{Mode: c.mode()} }

// Add files a finding under an area.
func (r *Check) Add(area Area, f Finding) {
	f.Area, f.Subjects, f.Commands = area, list(f.Subjects), list(f.Commands)
	r.Findings = append(r.Findings, f)
}

func (r Check) count(level Level) (n int) {
	for _, f := range r.Findings {
		if f.Level == level {
			n++
		}
	}
	return n
}

// Problem is true if any finding has failed.
func (r Check) Problem() bool { return r.count(Failed) > 0 }

var marks = map[Level]screen.Span{
	OK: screen.Green.Text("  ✔ "), Note: screen.Faint.Text("  • "), Warning: screen.Yellow.Text("  ! "), Failed: screen.Red.Text("  ✗ "),
}

// Write implements Report.
func (r Check) Write(s *screen.Screen, invocation Invocation) {
	for _, findings := range Grouped(r.Findings, func(f Finding) Area { return f.Area }) {
		s.Line(screen.Bold.Text("%s", findings[0].Area))
		for _, f := range findings {
			summary := f.Summary
			if len(f.Subjects) > 0 && f.Area != DriversArea && (f.Level != OK || f.Area == WatchdogsArea) {
				summary += ": " + some(f.Subjects)
			}
			s.Paragraph(marks[f.Level], summary)
			invocation.advise(s, marks[f.Level].Blank(), f.Message, f.Commands...)
		}
	}
	s.Line()
	style := screen.Green
	if r.Problem() {
		style = screen.Red
	}
	s.Line(style.Text("%s, %s.", Count(r.count(Failed), "problem"), Count(r.count(Warning), "warning")))
	if slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Level != OK && len(f.Subjects) > fewNames }) {
		s.Say("Add -o yaml for all the names.")
	}
}
