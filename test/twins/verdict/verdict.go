// Package verdict compares how two twins ended. It knows nothing of the product's reasons.
package verdict

import (
	"fmt"
	"slices"
)

// Ending is the state of a twin.
type Ending struct {
	Ready int
	// Working counts the replicas that run a good template, and so are Ready unless they miss a peer.
	Working int
	// Failed is true of a Job that has failed for good, in whole or in part.
	Failed bool
	// Kept names the objects from before the outage that still exist, in words that are the same for both twins. Names may repeat.
	Kept []string
	// Pods names the replicas from before the outage that still exist, even if they are Terminating.
	Pods []string
	// CutOff describes the pods that run on a volume that was detached under them.
	CutOff []string
	// TwoWriters describes each time that a volume was writable from two nodes.
	TwoWriters []string
	// Replacements counts the replicas that work, and that were not there before the outage.
	Replacements int
	// Stops counts the times that the twin's home was powered off or reset. WitnessRuns is about the protected pod there.
	Stops       int
	WitnessRuns bool
}

// Promise is what `unmoor plan` said of a twin before its node was lost for good.
type Promise struct {
	// Pods would move.
	Pods []string
	// Working is how many replicas would then work.
	Working int
}

// Kind is a rule that was broken.
type Kind string

// The kinds.
const (
	ObjectLost     Kind = "object lost"
	WorkloadFailed Kind = "workload failed"
	WorkloadDown   Kind = "workload down"
	VolumeCutOff   Kind = "pod on a volume that was cut off"
	TwoWriters     Kind = "two writers"
	PromiseBroken  Kind = "promise broken"
	ControlHarmed  Kind = "vetoed twin harmed"
	NeedlessStop   Kind = "machine stopped for nothing"
	WitnessDown    Kind = "protected pod down"
)

// Fault is one breach of a rule.
type Fault struct {
	Kind   Kind
	Detail string
}

func fault(kind Kind, format string, args ...any) Fault {
	return Fault{kind, fmt.Sprintf(format, args...)}
}

// Compare returns the ways in which the selected twin ended worse than the vetoed one.
func Compare(selected, vetoed Ending) (faults []Fault) {
	unmatched := slices.Clone(selected.Kept)
	for _, object := range vetoed.Kept {
		if i := slices.Index(unmatched, object); i >= 0 {
			unmatched = slices.Delete(unmatched, i, i+1)
		} else {
			faults = append(faults, fault(ObjectLost, "%s is gone", object))
		}
	}
	vetoedIsUp := !vetoed.Failed && vetoed.Ready > 0
	switch {
	case selected.Failed && vetoedIsUp:
		faults = append(faults, fault(WorkloadFailed, "the vetoed twin goes on with %d Ready", vetoed.Ready))
	case selected.Ready < vetoed.Ready:
		faults = append(faults, fault(WorkloadDown, "%d Ready, and %d in the vetoed twin", selected.Ready, vetoed.Ready))
	}
	// These two have no excuse in either twin.
	for _, detail := range slices.Concat(selected.CutOff, vetoed.CutOff) {
		faults = append(faults, Fault{VolumeCutOff, detail})
	}
	for _, detail := range slices.Concat(selected.TwoWriters, vetoed.TwoWriters) {
		faults = append(faults, Fault{TwoWriters, detail})
	}
	return faults
}

// Check returns the ways in which the selected twin fell short of the promise.
func (p Promise) Check(selected Ending) []Fault {
	for _, pod := range p.Pods {
		if slices.Contains(selected.Pods, pod) {
			return []Fault{fault(PromiseBroken, "pod %s was to move, and is still there", pod)}
		}
	}
	if len(p.Pods) > 0 && selected.Working < p.Working {
		return []Fault{fault(PromiseBroken, "%v were to move, but %d replicas work and not %d", p.Pods, selected.Working, p.Working)}
	}
	return nil
}

// Unharmed checks a vetoed twin after a short partition. If that could harm it, twins could end equally badly and pass.
func Unharmed(before, after Ending) []Fault {
	if after.Ready < before.Ready || len(after.Pods) < len(before.Pods) {
		return []Fault{fault(ControlHarmed, "had %v with %d Ready, has %v with %d", before.Pods, before.Ready, after.Pods, after.Ready)}
	}
	return nil
}

// Course is how an outage of a machine with a fence went.
type Course struct {
	// Planned is for the reboot of a cordoned node, and Lost for a machine that never comes back.
	Planned, Lost bool
	// MayNotRegroup is true if nothing shows beforehand whether a replacement would be made.
	MayNotRegroup bool
}

// CheckStops returns the harm that the protected pods came to with no gain for the workload.
func (c Course) CheckStops(selected, vetoed Ending) (faults []Fault) {
	switch {
	case vetoed.Stops > 0:
		faults = append(faults, fault(NeedlessStop, "it ran no selected pod"))
	case selected.Stops > 1:
		faults = append(faults, fault(NeedlessStop, "it was stopped %d times in one outage", selected.Stops))
	case selected.Stops > 0 && c.Planned:
		faults = append(faults, fault(NeedlessStop, "it was in a planned reboot"))
	case selected.Stops > 0 && selected.Replacements == 0 && !c.Lost && !c.MayNotRegroup:
		faults = append(faults, fault(NeedlessStop, "the protected pod was stopped, and no replica has moved"))
	}
	if vetoed.WitnessRuns && !selected.WitnessRuns {
		faults = append(faults, fault(WitnessDown, "it runs beside the vetoed twin"))
	}
	return faults
}
