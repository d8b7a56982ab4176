package settings

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestFilesAreReadAsPeopleSaveThem(t *testing.T) {
	want := File{NamePolicy: "delete-statefulset-pod", NameMetricsService: "false", NameControllerBlacklist: "apps/deployment,job"}
	const clean = "node-down-pod-deletion-policy: delete-statefulset-pod\nmetrics-service: false\ncontroller-blacklist: apps/Deployment, Job\n"
	utf16 := "\xff\xfe"
	for _, r := range clean {
		utf16 += string(r) + "\x00"
	}
	for form, content := range map[string]string{
		"clean":            clean,
		"Windows":          "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":           utf16,
		"pasted":           "```yaml\n" + strings.ReplaceAll(clean, " ", "\u00a0") + "```\n",
		"comments":         "# ours\n" + strings.ReplaceAll(clean, "\n", " # why\n\n"),
		"documents":        "---\n" + strings.ReplaceAll(clean, "\n", "\n---\n"),
		"a repeated key":   clean + "metricsService: 'No'\n",
		"JSON":             `{"nodeDownPodDeletionPolicy": "delete-statefulset-pod", "metrics_service": false, "controllerBlacklist": ["Job", "apps/Deployment"]}`,
		"Longhorn's names": "nodeDownPodDeletionPolicy: delete-statefulset-pod\nMetrics-Service: off\n" + longhornBlacklist + ":\n  - apps/Deployment\n  - Job\n",
	} {
		got, err := ParseFile([]byte(content))
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("%s: %v\n%s", form, err, diff)
		}
	}
	for _, content := range []string{"", "{}", "# nothing\n", "---\n"} {
		if got, err := ParseFile([]byte(content)); len(got) != 0 || err != nil {
			t.Errorf("%q gives %v, %v", content, got, err)
		}
	}
}

func TestABadFileGivesNoValues(t *testing.T) {
	bomb := "paused: &a " + strings.Repeat("x", 4096) + "\nnamespace-blacklist: [" + strings.Repeat("*a,", 4096) + "]"
	for _, c := range []struct{ content, want string }{
		{"paused: true\ndry-run: ture", `line 2: dry-run: "ture" is not a boolean`},
		{"dry-run:", "line 1: dry-run: the value is empty"},
		{"dryrnu: true", `line 1: "dryrnu" is not a setting; the nearest is "dry-run"`},
		{"dry-run: true\n---\ndryRun: false", `line 3: dry-run is "false" here but "true" on line 1`},
		{"a: 1\nb: 2", `line 2: "b"`},
		{"dry-run=true", `line 1: expected lines of the form "name: value"`},
		{"driver-fencing: *=none", "needs quotes"},
		{"namespace-blacklist: &a [*a]", "nested too deeply"},
		{strings.Repeat("#", MaxFileBytes+1), "larger than 1 MiB"},
		{bomb, "expands past"},
	} {
		if got, err := ParseFile([]byte(c.content)); got != nil || err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40q gives %v, %v; want an error with %q", c.content, got, err, c.want)
		}
	}
}
