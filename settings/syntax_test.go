package settings

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func readJSON(name Name, typed string) (string, error) {
	d, _ := definition(name)
	value, err := FromJSON(json.RawMessage(typed))
	if err != nil {
		return "", err
	}
	return d.Canonical(value)
}

func TestValuesAreReadAsPeopleTypeThem(t *testing.T) {
	for name, byCanonical := range map[Name]map[string][]string{
		NameDryRun: {
			"true":  {`true`, `"True"`, `"yes"`, `"ON"`, `"enabled"`, `" true\n"`, `"'true'"`, `"“true”"`, `1`},
			"false": {`false`, `"No"`, `"off"`, `"Disabled"`, `0`},
		},
		NamePolicy: {
			"delete-statefulset-pod": {
				`"Delete-StatefulSet-Pod"`, `"delete_statefulset_pod"`, `"DeleteStatefulSetPod"`, `" delete statefulset pod "`,
			},
		},
		NameNodeDownDelay: {
			"5m": {`300`, `"300"`, `"300s"`, `"5m"`, `"5 Minutes"`, `300.0`}, "10m": {`600`}, "1d": {`"1d"`, `"24h"`},
			"1h30m": {`"1h 30m"`, `"1.5h"`}, "14d": {`"2w"`}, "250ms": {`0.25`, `"250ms"`}, "0": {`0`, `"0s"`},
		},
		NameHeartbeatTimeout: {"auto": {`"Auto"`, `0`}, "20s": {`20`}},
		NameMaxDownNodes:     {"2": {`2`, `"2"`}, "49%": {`"49 %"`}},
		NameLogLevel:         {"warning": {`"WARN"`, `"warning"`}},
		NameNamespaceBlacklist: {
			"a,team-*": {`"Team-*, a"`, `"a;team-*;"`, `"a\r\nteam-*\r\n"`, `["a", "team-*", "a"]`, `"[a, \"team-*\"]"`, `"- a\n- 'team-*'"`},
			"":         {`""`, `null`, `[]`, ``, `"[]"`},
			"123":      {`123`, `[123]`},
		},
		NameControllerBlacklist: {
			"apps/statefulset,kubevirt.io/virtualmachineinstance": {`"apps/StatefulSet, kubevirt.io/VirtualMachineInstance;"`},
			"apps/statefulset":           {`"apps/v1/StatefulSet"`, `"StatefulSet.apps"`, `"apps / sts"`, `"statefulset.v1.apps"`},
			"core/replicationcontroller": {`"core/ReplicationController"`, `"v1/ReplicationController"`},
		},
		NameDriverFencing: {
			"*=none,a.io=node-off": {`"A.io = Node-Off; *=none"`, `{"a.io": "node_off", "*": "none"}`, `[{"a.io": "nodeoff"}, "*: none"]`},
		},
	} {
		d, _ := definition(name)
		for want, forms := range byCanonical {
			// The canonical form must read as itself, since it is what gets stored.
			for _, typed := range append(forms, string(JSON(want))) {
				if got, err := readJSON(name, typed); got != want || err != nil {
					t.Errorf("%s: %s reads as %q, %v; want %q", name, typed, got, err, want)
				}
				if value, _ := FromJSON(json.RawMessage(typed)); !regexp.MustCompile(d.Pattern()).MatchString(value.text) {
					t.Errorf("%s: the pattern refuses %s", name, typed)
				}
			}
		}
	}
}

func TestARefusalNamesTheCause(t *testing.T) {
	for _, c := range []struct {
		name        Name
		typed, want string
	}{
		{NameDryRun, `"ture"`, `"ture" is not a boolean; the nearest is "true"`},
		{NameDryRun, `"flase"`, `the nearest is "false"`},
		{NameDryRun, `""`, "empty"},
		{NameDryRun, `null`, "empty"},
		{NameDryRun, `[true]`, "a list was given"},
		{NamePolicy, `"delete-statefulset-pods"`, `the nearest is "delete-statefulset-pod"`},
		{NameNodeDownDelay, `-1`, `"-1" is negative`},
		{NameNodeDownDelay, `"5 months"`, "not a duration"},
		{NameNodeDownDelay, `"1,5m"`, "not a duration"},
		{NameNodeDownDelay, `"1m30"`, "not a duration"},
		{NameNodeDownDelay, `"99999999999999999999d"`, "too long"},
		{NameMaxTerminationWait, `0.0001`, "too short"},
		{NameMaxDownNodes, `"101%"`, `the nearest is "100%"`},
		{NameMaxDownNodes, `0.5`, "whole"},
		{NameNamespaceBlacklist, `"kube-system prod"`, `"kube-system prod" cannot match`},
		{NameNamespaceBlacklist, `"team-.*"`, "cannot match"},
		{NameNamespaceBlacklist, `[["a"]]`, "nested too deeply"},
		{NameNamespaceBlacklist, `"` + strings.Repeat("a,", MaxValueBytes) + `"`, "longer than 32 KiB"},
		{NameControllerBlacklist, `"apps/"`, "does not name a kind"},
		{NameControllerBlacklist, `"apps/v1"`, "does not name a kind"},
		{NameControllerBlacklist, `"/Job"`, "no valid API group"},
		{NameControllerBlacklist, `"v1beta1/Job"`, "no group"},
		{NameControllerBlacklist, `"apps/Deployment/web"`, "neither group/Kind"},
		{NameDriverFencing, `"a.io"`, "has no method"},
		{NameDriverFencing, `"a.io=detatch"`, `the nearest is "detach"`},
		{NameDriverFencing, `"a.io/fast=detach"`, "annotate it with unmoor.io/fencing"},
		{NameSelfFenceTimeout, `0`, `the nearest is "5s"`},
		{NameSelfFenceTimeout, `"3s"`, `the nearest is "5s"`},
		{NameSelfFenceTimeout, `"1h"`, `the nearest is "10m"`},
		{NameDriverFencing, `"*.io=none"`, "driver's name"},
		{NameDriverFencing, `"a.io=none, A.io=detach"`, "both detach and none"},
	} {
		if got, err := readJSON(c.name, c.typed); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: %.40s gives %q, %v; want an error with %q", c.name, c.typed, got, err, c.want)
		}
	}
}

func TestAHintIsGivenOnlyWhenItIsCloseAndSafe(t *testing.T) {
	for _, c := range [][2]string{
		{"backupTarget", `"x"`}, {"namespace", `"x"`}, {"driver-fencing", `"a.io=ipmi"`}, {"driver-fencing", `"a.io=nonee"`},
		{"log-level", `"loud"`}, {"dry-run", `"maybe"`}, {"dry-run", `"of"`}, {"node-down-pod-deletion-policy", `"delete-both"`},
	} {
		d, err := Lookup(c[0])
		if err == nil {
			_, err = readJSON(d.Name, c[1])
		}
		if err == nil || strings.Contains(err.Error(), "nearest") {
			t.Errorf("%s: %s gives %v", c[0], c[1], err)
		}
	}
}

func TestOwnerKindsMatch(t *testing.T) {
	for _, c := range []struct {
		entry, group, kind string
		want               bool
	}{
		{"StatefulSet", "apps", "StatefulSet", true},
		{"StatefulSet", "apps.kruise.io", "StatefulSet", true},
		{"apps/StatefulSet", "apps.kruise.io", "StatefulSet", false},
		{"statefulsets.apps.kruise.io", "apps.kruise.io", "StatefulSet", true},
		{"statefulsets.apps.kruise.io", "apps", "StatefulSet", false},
		{"core/ReplicationController", "", "ReplicationController", true},
		{"core/ReplicationController", "example.com", "ReplicationController", false},
		{"redises.example.com", "example.com", "Redis", true},
		{"registries", "example.com", "Registry", true},
		{"Job", "batch", "CronJob", false},
	} {
		kind, err := ParseOwnerKind(c.entry)
		if got := kind.Matches(c.group, c.kind); got != c.want || err != nil {
			t.Errorf("%s matches %s/%s: %t, %v", c.entry, c.group, c.kind, got, err)
		}
	}
}

func TestAMistypedMethodIsNeverAnsweredWithAHintAtNone(t *testing.T) {
	for typed, hint := range map[string]Method{
		"detatch": Detach, "network-fense": NetworkFence, "node-of": NodeOff,
		"ipmi": "", "nope": "", "non": "", "no": "", "node": "", "off": "", "fence": "", "redfish": "", "": "",
	} {
		_, err := ParseMethod(typed)
		if err == nil {
			t.Fatalf("%q was accepted", typed)
		}
		for _, method := range methods {
			if hinted := strings.Contains(err.Error(), strconv.Quote(string(method))); hinted != (method == hint) {
				t.Errorf("%q: %v", typed, err)
			}
		}
	}
}

func TestOneDownNodeIsAlwaysAllowed(t *testing.T) {
	for _, c := range []struct {
		limit       NodeLimit
		nodes, want int
	}{
		{NodeLimit{49, true}, 2, 1},
		{NodeLimit{49, true}, 4, 1},
		{NodeLimit{49, true}, 5, 2},
		{NodeLimit{0, false}, 9, 1},
		{NodeLimit{3, false}, 9, 3},
	} {
		if got := c.limit.Of(c.nodes); got != c.want {
			t.Errorf("%s of %d nodes is %d, want %d", c.limit, c.nodes, got, c.want)
		}
	}
}

func TestAPatternRefusesAWholeNumberThatIsOutOfRange(t *testing.T) {
	for name, units := range map[Name][]string{
		NameSelfFenceTimeout: {"", "s", " seconds", "m", " min", "h", "d"},
		NameMaxDownNodes:     {"", "%", " %"},
	} {
		d, _ := Lookup(string(name))
		pattern := regexp.MustCompile(d.Pattern())
		for amount := range 1100 {
			for _, unit := range units {
				text := strconv.Itoa(amount) + unit
				if _, err := d.Canonical(Text(text)); pattern.MatchString(text) != (err == nil) {
					t.Errorf("%s: the pattern and the parser disagree about %s: %v", name, text, err)
				}
			}
		}
	}
}
