package check

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
)

var oldestKubernetes = version.MajorMinor(1, 32)

func checkInstallation(mode report.Mode, in cluster.Installation) (findings []finding) {
	add := func(f finding) { findings = append(findings, f) }
	if v, err := version.ParseGeneric(in.ServerVersion); err == nil && v.LessThan(oldestKubernetes) {
		add(found(report.Failed, report.KubernetesTopic, "Kubernetes %s is older than %s", in.ServerVersion, oldestKubernetes))
	} else if err == nil {
		add(found(report.OK, report.KubernetesTopic, "Kubernetes %s", in.ServerVersion))
	}
	if !mode.Installed {
		return append(findings, found(report.Failed, report.CRDsTopic, "unmoor is not installed").because("The rest shows what it would do."))
	}

	pods := types.NewCommand("kubectl", "-n", mode.Namespace, "get", "pods")
	if mode.Leader == "" {
		add(found(report.Failed, report.LeaderTopic, "No manager is acting in %s", mode.Namespace).
			because("Nothing moves until one does. See its pods, or name another namespace with -n.", pods))
	} else {
		add(found(report.OK, report.LeaderTopic, "A manager is acting in %s", mode.Namespace))
	}
	for _, problem := range mode.Problems {
		add(found(report.Failed, report.Topic(problem.Kind), "The manager has a problem").because(problem.Message))
	}
	if m := in.Managers; m != nil {
		switch {
		case m.Ready >= 2:
			add(found(report.OK, report.ReplicasTopic, "%d of %d managers are ready", m.Ready, m.Wanted))
		case m.Ready == 1:
			add(found(report.Warning, report.ReplicasTopic, "1 of %s is ready", report.Count(int(m.Wanted), "manager")).
				because("With no standby, nothing moves while the manager's own node is down.", pods))
		}
		switch {
		case len(m.Denied) > 0:
			add(found(report.Failed, report.PermissionsTopic, "The manager lacks permissions").
				because("It may not: " + strings.Join(m.Denied, "; ") + ". Apply the chart or the manifest again."))
		case len(in.Unread) == 0:
			add(found(report.OK, report.PermissionsTopic, "The manager has every permission that it needs"))
		}
	}
	switch {
	case in.Admission:
		add(found(report.OK, report.AdmissionTopic, "Admission refuses bad Settings"))
	case len(in.Unread) == 0:
		add(found(report.Warning, report.AdmissionTopic, "The admission policy is missing").
			because("A mistyped Setting would be stored, and would stop all failovers. The chart installs it."))
	}
	for _, unread := range in.Unread {
		add(found(report.Warning, report.UnreadTopic, "Not checked").because(unread))
	}
	return findings
}
