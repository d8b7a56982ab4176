package settings

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

func utf16(t *testing.T, text string) string {
	t.Helper()
	encoded, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestFilesAreReadAsPeopleSaveThem(t *testing.T) {
	want := File{NamePolicy: "delete-statefulset-pod", NameMetricsService: "false", NameControllerBlacklist: "apps/deployment,job"}
	const clean = "node-down-pod-deletion-policy: delete-statefulset-pod\nmetrics-service: false\ncontroller-blacklist: apps/Deployment, Job\n"
	for form, content := range map[string]string{
		"clean":           clean,
		"Windows":         "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":          utf16(t, clean),
		"harmless spaces": "# a\u00a0b ```\n" + clean + "metricsService:\t'\u00a0no' # c\u2003d\n",
		"comments":        "# ours\n" + strings.ReplaceAll(clean, "\n", " # why\n\n"),
		"documents":       "---\n" + strings.ReplaceAll(clean, "\n", "\n---\n"),
		"a repeated key":  clean + "metricsService: 'No'\n",
		"JSON": `{"nodeDownPodDeletionPolicy": "delete-statefulset-pod", "metrics_service": false, ` +
			`"controllerBlacklist": ["Job", "apps/Deployment"]}`,
		"Longhorn's names": "nodeDownPodDeletionPolicy: delete-statefulset-pod\nMetrics-Service: off\n" +
			longhornBlacklist + ":\n  - apps/Deployment\n  - Job\n",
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

func TestMisleadingLayoutIsRefused(t *testing.T) {
	for content, want := range map[string]string{
		"```yaml\npaused: true\n```\n":                   "line 3: a Markdown code fence",
		"paused: true\r\n  ~~~\r\n":                      "line 2: a Markdown code fence",
		"driver-fencing:\n\ta.io: none":                  "line 2: the indentation has a tab",
		"namespace-blacklist: a,\r  \tb":                 "line 2: the indentation has a tab",
		"driver-fencing:\n\u00a0\u00a0paused: true":      "line 2: U+00A0 is a no-break space",
		"namespace-blacklist:\n\u3000- a":                "line 2: U+3000",
		"dry-run:\u00a0true":                             "line 1: U+00A0",
		"dry-run: true\u202f# why":                       "line 1: U+202F",
		"\u200bpaused: true":                             "line 1: U+200B",
		"# why\u2028\u00a0paused: true":                  "line 2: U+00A0",
		"paused: &a on\nnamespace-blacklist: \u00a0*a\n": "line 2: U+00A0",
	} {
		for _, saved := range []string{content, "\ufeff" + content, utf16(t, content)} {
			if got, err := ParseFile([]byte(saved)); got != nil || err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q gives %v, %v; want an error with %q", saved, got, err, want)
			}
		}
	}
}
