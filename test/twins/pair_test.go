package twins

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/unmoor-io/unmoor/test/twins/verdict"
	"github.com/unmoor-io/unmoor/test/twins/workload"
)

type outage string

const (
	partition outage = "partition"
	reboot    outage = "reboot"
	loss      outage = "loss"
)

var outages = []outage{partition, reboot, loss}

const (
	// twinsPerSite gives a node that fails about a hundred pods at most, as a real one has.
	twinsPerSite = 50
	firstPort    = 20000
	// A short outage is over long before Kubernetes would evict. In a loss it does so soon after the product could first act.
	longToleration  = 3600
	shortToleration = 8
)

type pair struct {
	seed, number     int
	outage           outage
	selected, vetoed *twin
	promise          verdict.Promise
	faults           []verdict.Fault
	// evidence is what the cluster showed of a pair that failed.
	evidence []string
}

type twin struct {
	workload.Twin
	// pods and belongings are those that it had just before the outage.
	pods          []*corev1.Pod
	belongings    []belonging
	before, after verdict.Ending
}

// newPairs makes each pair from the seed and its number alone, so that it can be replayed without the others.
func newPairs(seed int, numbers []int) (pairs []*pair) {
	placed := map[outage]int{}
	for _, number := range numbers {
		p := &pair{seed: seed, number: number, outage: outages[number%len(outages)]}
		spec, position := workload.Specs.Example(seed<<32+number), placed[p.outage]
		placed[p.outage]++
		newTwin := func(side string) *twin {
			t := workload.Twin{
				Spec: spec, Namespace: fmt.Sprintf("%s-%d", side, number), Vetoed: side == "vetoed",
				Site: workload.Site(fmt.Sprintf("%s-%s%d", side, p.outage, position/twinsPerSite)),
				Port: int32(firstPort + position), TolerationSeconds: longToleration,
			}
			if p.outage == loss {
				t.TolerationSeconds = shortToleration
			}
			return &twin{Twin: t}
		}
		p.selected, p.vetoed = newTwin("selected"), newTwin("vetoed")
		pairs = append(pairs, p)
	}
	return pairs
}

func (t *twin) home() string { return t.Site.Node(workload.Home) }

// judge compares the endings that were last observed.
func (p *pair) judge() {
	p.faults = verdict.Compare(p.selected.after, p.vetoed.after)
	switch p.outage {
	case loss:
		p.faults = append(p.faults, p.promise.Check(p.selected.after)...)
	case partition:
		p.faults = append(p.faults, verdict.Unharmed(p.vetoed.before, p.vetoed.after)...)
	case reboot:
	}
}

func (p *pair) String() string {
	lines := []string{fmt.Sprintf("pair %d, %s: %s", p.number, p.outage, p.selected.Spec)}
	for _, f := range p.faults {
		lines = append(lines, fmt.Sprintf("FAULT %s: %s", f.Kind, f.Detail))
	}
	lines = append(lines, p.evidence...)
	return strings.Join(append(lines, fmt.Sprintf("replay: make twins TWINSFLAGS='-seed %d -only %d'", p.seed, p.number)), "\n  ")
}
