package integration

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	"unicode"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/install"
)

const admissionPolicy = "unmoor-settings"

func admit(ctx context.Context, name settings.Name, value string) error {
	return install.Set(ctx, shared.ControlPlane, name, json.RawMessage(value), metav1.DryRunAll)
}

// setAdmission makes the installed policy deny or merely audit, and waits until it does.
func setAdmission(ctx context.Context, deny bool) error {
	bindings := shared.Client.AdmissionregistrationV1().ValidatingAdmissionPolicyBindings()
	binding, err := bindings.Get(ctx, admissionPolicy, metav1.GetOptions{})
	if err != nil {
		return err
	}
	denies := func(want bool) error {
		return await.Eventually(ctx, time.Minute, "admission to follow its binding", func(ctx context.Context) error {
			err := admit(ctx, "unknown", `""`)
			return expect((err != nil) == want, "a bad Setting gives: %v", err)
		})
	}
	// Otherwise the old binding could still come into force after the new one was taken to be.
	if err := denies(binding.Spec.ValidationActions[0] == admissionv1.Deny); err != nil {
		return err
	}
	binding.Spec.ValidationActions = []admissionv1.ValidationAction{admissionv1.Audit}
	if deny {
		binding.Spec.ValidationActions[0] = admissionv1.Deny
	}
	_, err = bindings.Update(ctx, binding, metav1.UpdateOptions{})
	return errors.Join(err, denies(deny))
}

func withAdmission(t *testing.T) {
	withoutManager(t, 0, nil)
	must(t, setAdmission(t.Context(), true))
	t.Cleanup(func() { must(t, setAdmission(context.Background(), false)) })
}

func TestAdmissionRefusesMistakesWithNoManagerRunning(t *testing.T) {
	withAdmission(t)
	for _, c := range []struct {
		name  settings.Name
		value string
		want  []string
	}{
		{"dryrun", `true`, []string{"dryrun is not a setting", "dry-run"}},
		{settings.NameDryRun, `"ture"`, []string{`dry-run cannot be "ture"`, "true or false"}},
		{settings.NameDryRun, `null`, []string{`cannot be ""`}},
		{settings.NameDryRun, `["true"]`, []string{"true or false"}},
		{settings.NamePolicy, `"delete-all"`, []string{`"delete-all"`, "do-nothing", string(settings.DeleteBothAndAnnotated)}},
		{settings.NameNodeDownDelay, `-1`, []string{`"-1"`, "a duration"}},
		{settings.NameSelfFenceTimeout, `"3s"`, []string{"from 5s to 10m"}},
		{settings.NameMaxDownNodes, `"half"`, []string{"percentage"}},
		{settings.NameDriverFencing, `"a.csi.test=detach, b.csi.test=fence"`, []string{"detach", "node-off", "none"}},
		{settings.NameNamespaceBlacklist, `"kube-system prod"`, []string{"comma-separated"}},
		{settings.NameNamespaceBlacklist, `[["a"]]`, []string{"a nested value"}},
		{settings.NameControllerBlacklist, `"apps//Deployment"`, []string{"apps/StatefulSet"}},
		{settings.NameNamespaceBlacklist, `"` + strings.Repeat("a,", settings.MaxValueBytes) + `"`, []string{`a,..."`}},
	} {
		if err := admit(t.Context(), c.name, c.value); err == nil {
			t.Errorf("%s was admitted as %.80s", c.name, c.value)
		} else if err := contains(err.Error(), c.want...); err != nil {
			t.Error(err)
		}
	}
}

func TestAdmissionAcceptsAllThatTheParserAccepts(t *testing.T) {
	withAdmission(t)
	const seed, perSetting = 1, 120
	g := valueGenerator{rand.New(rand.NewPCG(seed, seed))}
	for _, d := range settings.Table {
		accepted := map[string]bool{}
		if d.Name == settings.NameDriverFencing {
			// The longest pattern on the longest value is the most that admission can cost.
			accepted[`"`+strings.Repeat("a=none, ", settings.MaxValueBytes/8)+`"`] = true
		}
		for tries := 0; len(accepted) < perSetting && tries < 200_000; tries++ {
			raw := g.value()
			if value, err := settings.FromJSON(raw); err == nil {
				if _, err := d.Canonical(value); err == nil {
					accepted[string(raw)] = true
				}
			}
		}
		if len(accepted) < perSetting {
			t.Errorf("the generator found only %d values for %s", len(accepted), d.Name)
		}
		for value := range accepted {
			if err := admit(t.Context(), d.Name, value); err != nil {
				t.Errorf("seed %d: the parser accepts %s: %.200s, but: %v", seed, d.Name, value, err)
			}
		}
	}
}

// valueGenerator makes values from pieces of all the settings, and does not know which are valid.
type valueGenerator struct{ *rand.Rand }

var (
	valuePieces = strings.Split("true|no|enabled|y|off|0|1|15|007|1.5|.5|49%|3 %|300s|5 min|1h 30m|2days|1w|250ms|auto|"+
		"do-nothing|delete_statefulset_pod|delete deployment pod|deletebothstatefulsetanddeploymentpod|"+
		"pod-terminating|node-not-ready|NodeNotReady|"+
		"queue|reject|heartbeat-lost|b=network-fence|info|İnfo|warn|debug|"+
		"StatefulSet|apps/v1/StatefulSet|apps / Deployment|jobs.v1.batch|v1/Pod|sts|kube-system|team-*|*|"+
		"a.csi.test=detach|*=none|nfs : node_off|kubernetes.io/x='none'", "|")
	valuePadding = []string{"", "", "", " ", "\t", "\n", "\r\n", `"`, "'", "\u00a0", "\u201d", "[", "]", "- ", ",", ";"}
)

func (g valueGenerator) pick(from []string) string { return from[g.IntN(len(from))] }

func (g valueGenerator) text() string {
	var text string
	for i := range 1 + g.IntN(3)*g.IntN(2) {
		if i > 0 {
			text += g.pick([]string{",", ";", "\n", ", ", ""})
		}
		text += g.pick(valuePadding) + g.pick(valuePieces) + g.pick(valuePadding)
	}
	shouting := g.IntN(3)
	return strings.Map(func(r rune) rune {
		if g.IntN(2) < shouting {
			return unicode.ToUpper(r)
		}
		return r
	}, text)
}

func (g valueGenerator) scalar() string {
	if g.IntN(8) == 0 {
		return g.pick([]string{"true", "false", "null", "0", "1", "600", "2.5", "1000000.5", "31536000"})
	}
	return string(settings.JSON(g.text()))
}

func (g valueGenerator) mapping() string {
	return `{"` + g.pick([]string{"*", "A.csi.test", " nfs "}) + `":"` + g.pick([]string{"detach", "None", " node off"}) + `"}`
}

func (g valueGenerator) value() json.RawMessage {
	switch g.IntN(12) {
	case 0:
		return json.RawMessage("[" + g.scalar() + "," + g.scalar() + "]")
	case 1:
		return json.RawMessage(g.pick([]string{"[]", "{}", g.mapping(), "[" + g.mapping() + "," + g.scalar() + "]"}))
	default:
		return json.RawMessage(g.scalar())
	}
}
