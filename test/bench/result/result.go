// Package result is what the benchmark keeps of each run: raw times, from which
// the report works out every figure.
package result

import (
	"time"

	"github.com/unmoor-io/unmoor/test/e2e/provider"
	"github.com/unmoor-io/unmoor/test/e2e/storage"
)

// Scenario names a series of like runs.
type Scenario string

// The scenarios.
const (
	Stock         Scenario = "stock"
	Tuned         Scenario = "tuned"
	Leader        Scenario = "leader"
	PowerLoss     Scenario = "power-loss"
	PowerFence    Scenario = "power-fence"
	NearMiss      Scenario = "near-miss"
	NearMissTuned Scenario = "near-miss-tuned"
	APIOutage     Scenario = "api-outage"
	Overlap       Scenario = "overlap"
	Partitions    Scenario = "partitions"

	Watchdog          Scenario = "watchdog"
	WatchdogShort     Scenario = "watchdog-5s"
	WatchdogAuto      Scenario = "watchdog-auto"
	WatchdogCuts      Scenario = "watchdog-cuts"
	WatchdogNearMiss  Scenario = "watchdog-near-miss"
	WatchdogAPIOutage Scenario = "watchdog-api-outage"

	Terminated     Scenario = "terminated"
	VSphere        Scenario = "vsphere"
	EC2            Scenario = "ec2"
	VSphereDefault Scenario = "vsphere-default"
	EC2Default     Scenario = "ec2-default"
)

// Scenarios has them all, in the order in which they are run and reported.
var Scenarios = []Scenario{
	Stock, Tuned, Leader, PowerLoss, PowerFence, NearMiss, NearMissTuned, APIOutage, Overlap, Partitions,
	Watchdog, WatchdogShort, WatchdogAuto, WatchdogCuts, WatchdogNearMiss, WatchdogAPIOutage,
	Terminated, VSphere, EC2, VSphereDefault, EC2Default,
}

// Method is a way to get a pod off a dead node.
type Method string

// The methods. All but the first two are replays of another tool's API calls.
const (
	Unmoor            Method = "unmoor"
	Kubernetes        Method = "kubernetes"
	OutOfService      Method = "out-of-service"
	AttachmentThenPod Method = "attachment-then-pod"
	Longhorn          Method = "longhorn"
)

// Run is one fault and what came of it. All its times are from one machine's clock.
type Run struct {
	Scenario Scenario `json:"scenario"`
	Number   int      `json:"number"`
	Seed     uint64   `json:"seed"`
	Commit   string   `json:"commit"`
	// Load is the machine's one-minute load average at the end.
	Load float64 `json:"load"`
	// Error says why the run failed. What had been measured by then is kept.
	Error string `json:"error,omitempty"`

	Fault    string    `json:"fault"`
	StruckAt time.Time `json:"struckAt,omitzero"`
	// NodeDeletedAt is when a watch brought the deletion of the Node.
	NodeDeletedAt time.Time `json:"nodeDeletedAt,omitzero"`
	// Healing says when the fault was meant to end, and HealedAt when it had.
	Healing  string    `json:"healing,omitempty"`
	HealedAt time.Time `json:"healedAt,omitzero"`
	// LongestSilence is the longest pause between two renewals of the node's Lease that a watch brought.
	LongestSilence time.Duration `json:"longestSilence,omitempty"`
	// TaintOutlasted is, for each of several faults, how long unmoor's taint stayed after its end.
	TaintOutlasted []time.Duration `json:"taintOutlasted,omitempty"`
	// Commands are all that the nodes' power devices got.
	Commands []provider.PowerCommand `json:"commands,omitempty"`
	// Resets are all that the nodes' watchdogs made.
	Resets []provider.Reset `json:"resets,omitempty"`

	Volumes map[Method]Volume `json:"volumes,omitempty"`
	Steps   Steps             `json:"steps,omitzero"`
}

// Volume is what the storage saw of one pod's volume.
type Volume struct {
	// LastWrite is the old node's, and FirstWrite the new one's. Both are zero if the pod stayed.
	LastWrite  time.Time `json:"lastWrite,omitzero"`
	FirstWrite time.Time `json:"firstWrite,omitzero"`
	Overlaps   int       `json:"overlaps"`
	// Refused counts the writes of a node that had lost its access.
	Refused int            `json:"refused"`
	Calls   []storage.Call `json:"calls"`
}

// Moved reports whether another node has written.
func (v Volume) Moved() bool { return !v.FirstWrite.IsZero() }

// Pause is how long the volume went unwritten.
func (v Volume) Pause() time.Duration { return v.FirstWrite.Sub(v.LastWrite) }

// Steps are the times of unmoor's own failover. Those that were not reached are zero.
type Steps struct {
	// These are the NodeFailover's.
	LastRenewal time.Time `json:"lastRenewal,omitzero"`
	DownAt      time.Time `json:"downAt,omitzero"`
	StartedAt   time.Time `json:"startedAt,omitzero"`
	FencedAt    time.Time `json:"fencedAt,omitzero"`
	ReleasedAt  time.Time `json:"releasedAt,omitzero"`
	FreedAt     time.Time `json:"freedAt,omitzero"`
	ReturnedAt  time.Time `json:"returnedAt,omitzero"`
	// RevokedAt and ProvedAt are the two ends of a fence by watchdog.
	RevokedAt time.Time `json:"revokedAt,omitzero"`
	ProvedAt  time.Time `json:"provedAt,omitzero"`
	// AttachmentAt is when a watch brought the new VolumeAttachment, whose own
	// timestamp has only whole seconds.
	AttachmentAt time.Time `json:"attachmentAt,omitzero"`
	// AttachedAt is when the storage served it.
	AttachedAt time.Time `json:"attachedAt,omitzero"`
}
