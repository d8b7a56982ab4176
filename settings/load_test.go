package settings

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

func stored(name Name, value string, fromConfigMap ...string) []*v1alpha1.Setting {
	s := &v1alpha1.Setting{ObjectMeta: metav1.ObjectMeta{Name: string(name)}, Value: JSON(value)}
	if len(fromConfigMap) > 0 {
		s.Status.FromConfigMap = &fromConfigMap[0]
	}
	return []*v1alpha1.Setting{s}
}

func configMap(key, content string) *cluster.ConfigMap {
	return &cluster.ConfigMap{Meta: cluster.Meta{Name: types.DefaultSettingConfigMap}, Data: map[string]string{key: content}}
}

func TestTheDefaultsSelectNothing(t *testing.T) {
	want := Settings{
		Policy: DoNothing, Trigger: PodTerminating, NodeDownDelay: 15 * time.Second,
		FenceEscalationDelay: 30 * time.Second, MaxDownNodes: NodeLimit{49, true},
		RebootGrace: 15 * time.Minute, LiveNodeDelay: 5 * time.Minute,
		HistoryRetention: 30 * 24 * time.Hour, MetricsService: true, RecreateConcurrency: Queue, LogLevel: "info",
	}
	if diff := cmp.Diff(want, Load(cluster.StoredSettings{})); diff != "" {
		t.Error(diff)
	}
}

func TestWhatCannotBeReadIsAProblem(t *testing.T) {
	paused := configMap(types.DefaultSettingKey, "paused: true")
	for name, c := range map[string]struct {
		stored        cluster.StoredSettings
		problem       string
		guardsUnknown bool
	}{
		"a bad guard":         {cluster.StoredSettings{Settings: stored(NameNamespaceBlacklist, "a b")}, `"a b"`, true},
		"a bad other setting": {cluster.StoredSettings{Settings: stored(NameLogLevel, "loud")}, `"loud"`, false},
		"an unknown name":     {cluster.StoredSettings{Settings: stored("pause", "true")}, `the nearest is "paused"`, false},
		"another spelling":    {cluster.StoredSettings{Settings: stored("dryrun", "true")}, `must be named "dry-run"`, false},
		"a bad file":          {cluster.StoredSettings{ConfigMap: configMap(types.DefaultSettingKey, "paused: maybe")}, "line 1", false},
		"a misnamed file": {
			cluster.StoredSettings{ConfigMap: configMap("default-settings.yaml", "paused: true")}, `"default-settings.yaml"`, false,
		},
		"a key with no Setting": {cluster.StoredSettings{ConfigMap: paused}, "not applied yet for paused", false},
		"a key that changed": {
			cluster.StoredSettings{ConfigMap: paused, Settings: stored(NamePaused, "false", "false")}, "not applied yet", false,
		},
		"an edit by hand is none": {cluster.StoredSettings{ConfigMap: paused, Settings: stored(NamePaused, "false", "true")}, "", false},
	} {
		s := Load(c.stored)
		unexpected := c.problem == "" && len(s.Problems) > 0
		mismatched := c.problem != "" && (len(s.Problems) != 1 || !strings.Contains(s.Problems[0].Message, c.problem))
		if unexpected || mismatched {
			t.Errorf("%s: the problems are %v, want %q", name, s.Problems, c.problem)
		}
		if s.GuardsUnknown() != c.guardsUnknown {
			t.Errorf("%s: GuardsUnknown is %t", name, s.GuardsUnknown())
		}
	}
}

func TestAnUnreadableDryRunIsNeverLive(t *testing.T) {
	if !Load(cluster.StoredSettings{Settings: stored(NameDryRun, "ture")}).DryRun {
		t.Error("dry-run: ture is live")
	}
}
