// Package reason is the one list of answers to "why is this pod (not) moving?".
// Records, events, metrics, logs and commands all use it.
package reason

// Reason is a stable, machine-readable answer. The message that comes with it
// gives the particulars.
type Reason string

// Pods that unmoor leaves alone.
const (
	NoPersistentVolume    Reason = "NoPersistentVolume"
	MirrorPod             Reason = "MirrorPod"
	DaemonSetPod          Reason = "DaemonSetPod"
	NamespaceBlacklisted  Reason = "NamespaceBlacklisted"
	NamespaceNotAllowed   Reason = "NamespaceNotAllowed"
	ControllerBlacklisted Reason = "ControllerBlacklisted"
	OptedOut              Reason = "OptedOut"
	AnnotationUnclear     Reason = "AnnotationUnclear"
	NotSelected           Reason = "NotSelected"
	HelperPod             Reason = "HelperPod"
)

// Pods that are not due yet.
const (
	NodeNotDown         Reason = "NodeNotDown"
	WaitingForEviction  Reason = "WaitingForEviction"
	WaitingForDevice    Reason = "WaitingForDevice"
	WaitingForDeadline  Reason = "WaitingForDeadline"
	WaitingForPreflight Reason = "WaitingForPreflight"
)

// Pods that stay where they are until something changes.
const (
	NodeStillRenewing       Reason = "NodeStillRenewing"
	InvalidSetting          Reason = "InvalidSetting"
	Paused                  Reason = "Paused"
	TooManyNodesDown        Reason = "TooManyNodesDown"
	Maintenance             Reason = "Maintenance"
	OwnerUnreadable         Reason = "OwnerUnreadable"
	VolumeUnreadable        Reason = "VolumeUnreadable"
	VolumePinned            Reason = "VolumePinned"
	VolumeShared            Reason = "VolumeShared"
	ClaimWouldBeDeleted     Reason = "ClaimWouldBeDeleted"
	PreflightFailed         Reason = "PreflightFailed"
	DeletionRefused         Reason = "DeletionRefused"
	NoReplacement           Reason = "NoReplacement"
	ReplacementRefused      Reason = "ReplacementRefused"
	DependencyMissing       Reason = "DependencyMissing"
	NowhereToGo             Reason = "NowhereToGo"
	NoAttacher              Reason = "NoAttacher"
	ControllerDown          Reason = "ControllerDown"
	ReplacedOnSameNode      Reason = "ReplacedOnSameNode"
	ReplacementWouldOverlap Reason = "ReplacementWouldOverlap"
	WatchBroken             Reason = "WatchBroken"
	NoFencing               Reason = "NoFencing"
	NodeNotKnownOff         Reason = "NodeNotKnownOff"
	NoAttachment            Reason = "NoAttachment"
	NoAttacherFinalizer     Reason = "NoAttacherFinalizer"
	AttachIncomplete        Reason = "AttachIncomplete"
	AttachmentNotHeld       Reason = "AttachmentNotHeld"
	AttachmentVanished      Reason = "AttachmentVanished"
	DetachStuck             Reason = "DetachStuck"
	DetachUnconfirmed       Reason = "DetachUnconfirmed"
	DetachNeedsNode         Reason = "DetachNeedsNode"
	NoFenceAddress          Reason = "NoFenceAddress"
	FenceOverlap            Reason = "FenceOverlap"
	FenceVetoed             Reason = "FenceVetoed"
	FenceNotStarted         Reason = "FenceNotStarted"
	FenceStuck              Reason = "FenceStuck"
	FenceDeviceNotReady     Reason = "FenceDeviceNotReady"
	PowerOffWithheld        Reason = "PowerOffWithheld"
	PowerOffStuck           Reason = "PowerOffStuck"
	WatchdogNotArmed        Reason = "WatchdogNotArmed"
	ResetWithheld           Reason = "ResetWithheld"
	ResetUnconfirmed        Reason = "ResetUnconfirmed"
	BlockedByFinalizer      Reason = "BlockedByFinalizer"
)

// Pods on their way.
const (
	Detaching           Reason = "Detaching"
	Fencing             Reason = "Fencing"
	PoweringOff         Reason = "PoweringOff"
	AwaitingReset       Reason = "AwaitingReset"
	Releasing           Reason = "Releasing"
	DeletingGracefully  Reason = "DeletingGracefully"
	FreeingVolumes      Reason = "FreeingVolumes"
	AwaitingReplacement Reason = "AwaitingReplacement"
)

// Pods that need nothing more.
const (
	Recovered    Reason = "Recovered"
	Released     Reason = "Released"
	DryRun       Reason = "DryRun"
	NodeReturned Reason = "NodeReturned"
	PodGone      Reason = "PodGone"
)

// Reasons that only a node has.
const (
	NodeDown     Reason = "NodeDown"
	NodeDeleted  Reason = "NodeDeleted"
	ConfirmedOff Reason = "ConfirmedOff"
	// These three are of `unmoor fence`.
	FenceRequested Reason = "FenceRequested"
	FenceSucceeded Reason = "FenceSucceeded"
	FenceFailed    Reason = "FenceFailed"
	StillFenced    Reason = "StillFenced"
	LeftOff        Reason = "LeftOff"
	NodeReplaced   Reason = "NodeReplaced"
	MachineReset   Reason = "MachineReset"
)

// Outcome groups reasons by what they ask of an administrator.
type Outcome string

// The outcomes. Only Held may need a person.
const (
	Ignored Outcome = "Ignored"
	Waiting Outcome = "Waiting"
	Held    Outcome = "Held"
	Moving  Outcome = "Moving"
	Done    Outcome = "Done"
)

// Outcome returns the group that r belongs to, or "" for an unknown reason.
func (r Reason) Outcome() Outcome { return outcomes[r] }

// Unreadable is true if the reason is only that the manager cannot read something.
func (r Reason) Unreadable() bool { return r == WatchBroken || r == OwnerUnreadable }

// ByOutcome lists every reason. Each has an entry in docs/reasons.md.
var ByOutcome = map[Outcome][]Reason{
	Ignored: {
		NoPersistentVolume, MirrorPod, DaemonSetPod, NamespaceBlacklisted, NamespaceNotAllowed, ControllerBlacklisted,
		OptedOut, AnnotationUnclear, NotSelected, HelperPod,
	},
	Waiting: {NodeNotDown, WaitingForEviction, WaitingForDevice, WaitingForDeadline, WaitingForPreflight},
	Held: {
		NodeStillRenewing, InvalidSetting, Paused, TooManyNodesDown, Maintenance, OwnerUnreadable, VolumeUnreadable, VolumePinned,
		VolumeShared, ClaimWouldBeDeleted, PreflightFailed, DeletionRefused, NoReplacement, ReplacementRefused, DependencyMissing,
		NowhereToGo, NoAttacher, ControllerDown, ReplacedOnSameNode, ReplacementWouldOverlap, WatchBroken, NoFencing, NodeNotKnownOff,
		NoAttachment, NoAttacherFinalizer, AttachIncomplete, AttachmentNotHeld, AttachmentVanished, DetachStuck, DetachUnconfirmed,
		DetachNeedsNode, NoFenceAddress, FenceOverlap, FenceVetoed, FenceNotStarted, FenceStuck, FenceDeviceNotReady, PowerOffWithheld,
		PowerOffStuck, WatchdogNotArmed, ResetWithheld, ResetUnconfirmed, BlockedByFinalizer, StillFenced, LeftOff,
	},
	Moving: {
		Detaching, Fencing, PoweringOff, AwaitingReset, MachineReset, Releasing, DeletingGracefully, FreeingVolumes, AwaitingReplacement,
		NodeDown, NodeDeleted, ConfirmedOff, FenceRequested, FenceSucceeded, FenceFailed,
	},
	Done: {Recovered, Released, DryRun, NodeReturned, PodGone, NodeReplaced},
	Request: {
		Queued, Recreating, Recreated, PodBusy, PodMissing, PodUnscheduled, PodTerminating, PodReplaced, PodFailingOver,
		NodeNotReady, UnknownContainer, DuplicateContainer, NotRestartable, ContainerNotStarted, NoAgent, StopFailed, KeepsCrashing,
		NeverReady, DeadlineExceeded, Skipped,
	},
	Remount: {
		VolumeDetached, RemountRequested, RemountAccepted, NothingToRemount, RemountTimeUnreadable, RemountDisabled,
		RemountRateLimited, RemountWouldOverlap, NoController,
	},
}

var outcomes = func() map[Reason]Outcome {
	byReason := map[Reason]Outcome{}
	for outcome, reasons := range ByOutcome {
		for _, r := range reasons {
			byReason[r] = outcome
		}
	}
	return byReason
}()
