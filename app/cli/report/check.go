package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/unmoor-io/unmoor/app/cli/screen"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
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
	KubernetesTopic     Topic = "Kubernetes"
	CRDsTopic           Topic = "CRDs"
	LeaderTopic         Topic = "Leader"
	ReplicasTopic       Topic = "Replicas"
	PermissionsTopic    Topic = "Permissions"
	AdmissionTopic      Topic = "Admission"
	UnreadTopic         Topic = "Unread"
	PolicyTopic         Topic = "Policy"
	KindUnknownTopic    Topic = "KindUnknown"
	OverriddenTopic     Topic = "Overridden"
	StrayKeyTopic       Topic = "StrayKey"
	DurationTopic       Topic = "Duration"
	FencingTopic        Topic = "Fencing"
	FenceDeviceTopic    Topic = "FenceDevice"
	FenceTestTopic      Topic = "FenceTest"
	NoFenceDeviceTopic  Topic = "NoFenceDevice"
	WouldMoveTopic      Topic = "WouldMove"
	NowhereToGoTopic    Topic = "NowhereToGo"
	NoRoomTopic         Topic = "NoRoom"
	VetoUnreadableTopic Topic = "VetoUnreadable"
	SecondWriterTopic   Topic = "SecondWriter"
	GateTopic           Topic = "ReadinessGate"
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
}

// Check is all that would keep a pod from failing over.
type Check struct {
	Mode     Mode      `json:"mode"`
	Findings []Finding `json:"findings"`
}

// CheckFacts is what the check needs beyond the caches.
type CheckFacts struct {
	Installation cluster.Installation
	// UnreadableVetoes holds, by resource, the owners whose veto the manager may not read.
	UnreadableVetoes map[string][]string
	// UnknownKinds holds the entries of controller-blacklist that the cluster does not serve.
	UnknownKinds []string
	// Overridden holds the chart's values that differ from the stored ones.
	Overridden settings.File
	StrayKeys  []cluster.StrayKey
}

// NewCheck reports every finding in one run.
func NewCheck(c Cluster, facts CheckFacts) Check {
	check := Check{Mode: c.mode()}
	check.add(InstallationArea, checkInstallation(check.Mode, facts.Installation))
	check.add(SettingsArea, checkSettings(c.Settings, check.Mode, facts))
	check.add(DriversArea, checkDrivers(c, facts.Installation))
	watchdogs := c.watchdogs()
	check.add(DevicesArea, checkDevices(c, watchdogs))
	check.add(WatchdogsArea, slices.Concat(checkWatchdogs(watchdogs), checkWatchdogTests(watchdogs), checkVoters(c)))
	check.add(WorkloadsArea, slices.Concat(checkWorkloads(c), missingPreflights(c), unreadableVetoes(facts), strayKeys(facts.StrayKeys)))
	return check
}

func (r *Check) add(area Area, findings []Finding) {
	for _, f := range findings {
		f.Area, f.Subjects, f.Commands = area, list(f.Subjects), list(f.Commands)
		r.Findings = append(r.Findings, f)
	}
}

func found(level Level, topic Topic, format string, args ...any) Finding {
	return Finding{Level: level, Topic: topic, Summary: fmt.Sprintf(format, args...)}
}

func (f Finding) because(message string, commands ...types.Command) Finding {
	f.Message, f.Commands = message, commands
	return f
}

func (f Finding) about(subjects ...string) Finding {
	f.Subjects = subjects
	return f
}

var oldestKubernetes = version.MajorMinor(1, 32)

func checkInstallation(mode Mode, in cluster.Installation) (findings []Finding) {
	add := func(f Finding) { findings = append(findings, f) }
	if v, err := version.ParseGeneric(in.ServerVersion); err == nil && v.LessThan(oldestKubernetes) {
		add(found(Failed, KubernetesTopic, "Kubernetes %s is older than %s", in.ServerVersion, oldestKubernetes))
	} else if err == nil {
		add(found(OK, KubernetesTopic, "Kubernetes %s", in.ServerVersion))
	}
	if !mode.Installed {
		return append(findings, found(Failed, CRDsTopic, "unmoor is not installed").because("The rest shows what it would do."))
	}

	pods := types.NewCommand("kubectl", "-n", mode.Namespace, "get", "pods")
	if mode.Leader == "" {
		add(found(Failed, LeaderTopic, "No manager is acting in %s", mode.Namespace).
			because("Nothing moves until one does. See its pods, or name another namespace with -n.", pods))
	} else {
		add(found(OK, LeaderTopic, "A manager is acting in %s", mode.Namespace))
	}
	for _, problem := range mode.Problems {
		add(found(Failed, Topic(problem.Kind), "The manager has a problem").because(problem.Message))
	}
	if m := in.Managers; m != nil {
		switch {
		case m.Ready >= 2:
			add(found(OK, ReplicasTopic, "%d of %d managers are ready", m.Ready, m.Wanted))
		case m.Ready == 1:
			add(found(Warning, ReplicasTopic, "1 of %s is ready", count(int(m.Wanted), "manager")).
				because("With no standby, nothing moves while the manager's own node is down.", pods))
		}
		switch {
		case len(m.Denied) > 0:
			add(found(Failed, PermissionsTopic, "The manager lacks permissions").
				because("It may not: " + strings.Join(m.Denied, "; ") + ". Apply the chart or the manifest again."))
		case len(in.Unread) == 0:
			add(found(OK, PermissionsTopic, "The manager has every permission that it needs"))
		}
	}
	switch {
	case in.Admission:
		add(found(OK, AdmissionTopic, "Admission refuses bad Settings"))
	case len(in.Unread) == 0:
		add(found(Warning, AdmissionTopic, "The admission policy is missing").
			because("A mistyped Setting would be stored, and would stop all failovers. The chart installs it."))
	}
	for _, unread := range in.Unread {
		add(found(Warning, UnreadTopic, "Not checked").because(unread))
	}
	return findings
}

func checkSettings(cfg settings.Settings, mode Mode, facts CheckFacts) (findings []Finding) {
	add := func(f Finding) { findings = append(findings, f) }
	for _, problem := range mode.InvalidSettings {
		add(found(Failed, Topic(reason.InvalidSetting), "No failover starts until this is corrected").because(problem))
	}
	if mode.selecting() {
		add(found(OK, PolicyTopic, "%s", mode.policyText()))
	} else if mode.selectsNothing() {
		add(found(Warning, PolicyTopic, "No pod is selected").because("To see what a policy would do, without storing it:", tryPolicy("check")))
	}
	if cfg.DryRun && !cfg.Invalid(settings.NameDryRun) {
		add(found(Warning, Topic(reason.DryRun), "Dry run is on").
			because("Nothing is moved. To act:", cfg.SetCommand(settings.NameDryRun, "false")))
	}
	if cfg.Paused {
		add(found(Warning, Topic(reason.Paused), "unmoor is paused").
			because("Nothing new starts. To resume:", cfg.SetCommand(settings.NamePaused, "false")))
	}
	for _, name := range facts.Overridden.Names() {
		add(found(Note, OverriddenTopic, "%s", overriddenText(name, facts.Overridden[name])).because(overriddenAdvice))
	}
	if len(facts.UnknownKinds) > 0 {
		add(found(Warning, KindUnknownTopic, "%s names kinds that the cluster lacks", settings.NameControllerBlacklist).
			about(facts.UnknownKinds...).
			because("They protect nothing. Check their spelling against:", types.NewCommand("kubectl", "api-resources")))
	}
	return findings
}

func missingPreflights(c Cluster) []Finding {
	if c.NoPreflights == "" {
		return nil
	}
	return []Finding{found(Warning, UnreadTopic, "Not checked").because(noPreflights(c.NoPreflights))}
}

func unreadableVetoes(facts CheckFacts) (findings []Finding) {
	for _, resource := range slices.Sorted(maps.Keys(facts.UnreadableVetoes)) {
		findings = append(findings, found(Failed, VetoUnreadableTopic, "The manager may not read %s, so it cannot see a veto", resource).
			about(slices.Sorted(slices.Values(facts.UnreadableVetoes[resource]))...).
			because(fmt.Sprintf("Add %s to the chart's value ownerKinds.", resource)))
	}
	return findings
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
	for _, findings := range grouped(r.Findings, func(f Finding) Area { return f.Area }) {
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
	s.Line(style.Text("%s, %s.", count(r.count(Failed), "problem"), count(r.count(Warning), "warning")))
	if slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Level != OK && len(f.Subjects) > fewNames }) {
		s.Say("Add -o yaml for all the names.")
	}
}
