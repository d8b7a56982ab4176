package plan_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/unmoor-io/unmoor/controller/fencing"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

func TestTerminatingPodIsFreedAtItsDeadlineAndNotBefore(t *testing.T) {
	for name, c := range map[string]struct {
		grace, due time.Duration
		limit      string
	}{
		"no cap":                    {time.Minute, time.Minute, "0"},
		"a week":                    {7 * day, 7 * day, "0"},
		"a week, capped":            {7 * day, 5 * time.Minute, "5m"},
		"a cap beyond the deadline": {time.Minute, time.Minute, "5m"},
	} {
		t.Run(name, func(t *testing.T) {
			w := downWorld(t, pod("db", using(data), terminating(c.grace)))
			w.set(values{settings.NameTrigger: "pod-terminating", settings.NameMaxTerminationWait: c.limit})
			w.expectWrites()
			w.expectReason("db", reason.WaitingForDeadline, epoch.Add(c.due).Format(time.RFC3339))
			same(t, "next check", epoch.Add(c.due), w.now.Add(w.nextCheck))
			w.wait(w.nextCheck)
			w.expectWrites(fullMove("db", "data")...)
		})
	}
}

func TestPodIsDueWhenItTurnsTerminating(t *testing.T) {
	w := downWorld(t, pod("db", using(data)))
	w.set(values{settings.NameTrigger: "pod-terminating"})
	w.expectWrites()
	w.expectReason("db", reason.WaitingForEviction)
	same(t, "next check", 0, w.nextCheck)
	terminating(time.Second)(&w.Pods[0])
	w.expectWrites(fullMove("db", "data")...)
}

func TestNodeIsDownAfterTheDelayWhateverItsClock(t *testing.T) {
	for _, skew := range []time.Duration{0, day, -day} {
		w := newWorld(t, pod("db", using(data)))
		w.skew = skew
		w.comeBack()
		w.wait(time.Minute)
		w.partition()
		w.expectWrites()
		same(t, "next check", downDelay, w.nextCheck)
		w.wait(downDelay)
		w.expectWrites(fullMove("db", "data")...)
	}
}

func TestNoDelayStillWaitsForAMissedRenewal(t *testing.T) {
	w := newWorld(t, pod("db", using(data)))
	w.set(values{settings.NameNodeDownDelay: "0"})
	w.partition()
	w.expectWrites()
	same(t, "next check", missedRenewal, w.nextCheck)
}

func TestNothingIsForcedOnALiveNode(t *testing.T) {
	w := newWorld(t, pod("db", using(data), terminating(time.Second)))
	w.wait(day)
	w.expectWrites()
	same(t, "records of a Ready node", 0, len(w.Records))

	w.turnNotReady(corev1.ConditionFalse)
	for range 6 {
		w.renew()
		w.wait(10 * time.Second)
		w.expectWrites()
	}
	w.expectReason("db", reason.NodeStillRenewing)
	w.comeBack()
	w.expectWrites()
	w.expectPhase(v1alpha1.PhaseCompleted)
}

func TestDefaultsChangeNothing(t *testing.T) {
	w := downWorld(t, pod("db", using(data), terminating(time.Second), annotated(cluster.AllowDeletionTrue)))
	w.cfg = settings.Defaults()
	w.expectWrites()
	same(t, "records", 0, len(w.Records))
}

func invalid(name settings.Name) func(*world) {
	return func(w *world) { w.cfg.Problems = []settings.Problem{{Name: name, Message: `"ture" is not understood`}} }
}

func typed(name settings.Name, text string) func(*world) {
	return func(w *world) { w.set(values{name: text}) }
}

func TestWhatKeepsAFailoverFromStarting(t *testing.T) {
	for name, c := range map[string]struct {
		cause    func(*world)
		want     reason.Reason
		mentions string
	}{
		"paused":              {typed(settings.NamePaused, "true"), reason.Paused, "paused"},
		"maintenance":         {func(w *world) { w.Node.Maintenance = types.KuredAnnotation }, reason.Maintenance, types.KuredAnnotation + "-"},
		"most nodes are down": {func(w *world) { w.Seen.DownNodes = 3 }, reason.TooManyNodesDown, "max-down-nodes"},
		"invalid guard":       {invalid(settings.NameNamespaceBlacklist), reason.InvalidSetting, "ture"},
		"invalid delay":       {invalid(settings.NameNodeDownDelay), reason.InvalidSetting, "ture"},
		"invalid ConfigMap":   {invalid(""), reason.InvalidSetting, "ture"},
		"missing claim":       {func(w *world) { w.Pods[0].Unresolved = "claim x is missing" }, reason.VolumeUnreadable, "claim x"},
		"no fencing": {
			typed(settings.NameDriverFencing, ""), reason.NoFencing, "unmoor settings set driver-fencing " + revoking + "=METHOD",
		},
		"not known off": {typed(settings.NameDriverFencing, "*=node-off"), reason.NodeNotKnownOff, "unmoor confirm-off " + nodeName},
		"vetoed": {
			func(w *world) { w.pod("db").AllowDeletion = cluster.AllowDeletionFalse }, reason.OptedOut, types.AllowDeletionAnnotation,
		},
		"not selected": {typed(settings.NamePolicy, deployments), reason.NotSelected, both},
		"DaemonSet":    {func(w *world) { w.pod("db").Controller = owner("apps", "DaemonSet") }, reason.DaemonSetPod, "DaemonSet"},
		"dry run":      {typed(settings.NameDryRun, "true"), reason.DryRun, "Dry run"},
	} {
		t.Run(name, func(t *testing.T) {
			w := downWorld(t, pod("db", using(data)))
			cfg := w.cfg
			c.cause(w)
			w.expectWrites()
			w.expectReason("db", c.want, c.mentions)
			if t.Failed() {
				return
			}

			w.cfg, w.Node.Maintenance, w.Seen.DownNodes, w.Pods[0] = cfg, "", 1, pod("db", using(data))
			w.expectWrites(fullMove("db", "data")...)
		})
	}
}

func TestBrakeLimit(t *testing.T) {
	for _, c := range []struct {
		limit     string
		down, all int
		moves     bool
	}{{"49%", 2, 5, true}, {"49%", 2, 4, false}, {"49%", 1, 2, true}, {"0", 1, 9, true}, {"3", 3, 4, true}, {"3", 4, 100, false}} {
		w := downWorld(t, pod("db", using(data)))
		w.set(values{settings.NameMaxDownNodes: c.limit})
		w.Seen.DownNodes, w.Seen.AllNodes = c.down, c.all
		if moved := len(w.settle()) > 0; moved != c.moves {
			t.Errorf("%+v: moved is %t", c, moved)
		}
	}
}

func TestWaitsStartAgainAfterTheBrake(t *testing.T) {
	w := downWorld(t, pod("db", using(data)))
	w.Seen.DownNodes = 4
	w.expectWrites()
	w.expectPhase(v1alpha1.PhaseHeld)
	w.Seen.DownNodes = 1
	w.restartWaits()
	w.expectWrites()
	w.expectReason("db", reason.NodeNotDown)
	same(t, "next check", downDelay, w.nextCheck)
	w.wait(downDelay)
	w.expectWrites(fullMove("db", "data")...)
}

func TestOperatorsPodsMoveByOwnershipAndABarePodByAnnotation(t *testing.T) {
	w := downWorld(t,
		pod("pg", using(data), ownedBy("postgresql.cnpg.io", "Cluster")),
		pod("kafka", using(logs), ownedBy("core.strimzi.io", "StrimziPodSet")),
		pod("bare", using(volume("own", revoking)), bare, annotated(cluster.AllowDeletionTrue)))
	w.expectWrites()
	w.set(values{settings.NameControllerOwned: "true"})
	w.expectWrites("taint", "hold data", "detach data", "hold logs", "detach logs",
		"fail pg", "force-delete pg", "fail kafka", "force-delete kafka",
		"unlist data", "unlist logs", "let go data", "let go logs")
	w.expectReason("bare", reason.NotSelected)
	w.set(values{settings.NamePolicy: andAnnotated})
	w.expectWrites()
	w.expectReason("bare", reason.NoReplacement)
	terminating(day)(&w.Pods[0])
	w.expectWrites(fullMove("bare", "own")[1:]...)
	w.expectReason("bare", reason.Released)
}

func TestPinnedVolumeHoldsItsPodUnlessAnnotated(t *testing.T) {
	for key, value := range map[string]string{
		corev1.LabelHostname:       "short-name",
		cluster.NodeNameField:      nodeName,
		"topology.topolvm.io/node": nodeName,
	} {
		local := confined(volume("local", unlisted), key, value)
		local.SkipsAttach = true
		w := downWorld(t, pod("primary", using(local)))
		clear(w.writers) // No other node can be a second writer.
		w.set(values{settings.NamePolicy: andAnnotated})
		w.expectWrites()
		w.expectReason("primary", reason.VolumePinned, "annotate pod primary")
		w.pod("primary").AllowDeletion = cluster.AllowDeletionTrue
		w.expectWrites("taint", "fail primary", "force-delete primary")
	}
}

func TestLabelThatSeveralNodesMayShareIsNoProof(t *testing.T) {
	for key, value := range map[string]string{
		"node-role.kubernetes.io/node": "",
		"example.com/node":             "storage",
		corev1.LabelTopologyZone:       "a",
	} {
		w := downWorld(t, pod("db", using(confined(unfenced, key, value)), annotated(cluster.AllowDeletionTrue)))
		w.set(values{settings.NamePolicy: andAnnotated})
		w.expectWrites()
		w.expectReason("db", reason.NoFencing)
	}
}

func TestRoleLabelDoesNotPin(t *testing.T) {
	w := downWorld(t, pod("db", using(confined(data, "node-role.kubernetes.io/node", "true"))))
	w.expectWrites(fullMove("db", "data")...)
}

func TestDriversWithoutFencing(t *testing.T) {
	volumes := []cluster.Mount{
		data, unfenced, unfenced, profiled(volume("block", "driver.longhorn.io"), "Longhorn block"),
		confined(volume("local", "local"), corev1.LabelHostname, nodeName),
	}
	cfg := newWorld(t).cfg
	same(t, "drivers", []string{unlisted}, fencing.DriversWithoutEntry(volumes, cfg))
}

func TestThePodOfADeletedNodeWaitsForNoEviction(t *testing.T) {
	w := downWorld(t, pod("db", using(data)))
	w.set(values{settings.NameTrigger: string(settings.PodTerminating)})
	w.expectWrites()
	w.Node = nil
	w.expectWrites("hold data", "detach data", "fail db", "force-delete db", "let go data")
}
