package settings_test

import (
	"fmt"
	"testing"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

func TestSeveralValuesAreWrittenUnderAPause(t *testing.T) {
	const both = "{namespace-blacklist a} {dry-run false}"
	for _, c := range []struct{ paused, file, want string }{
		{"no", "dry-run: off", "[{dry-run false}]"},
		{"no", "dry-run: on\npaused: off", "[]"},
		{"no", "dry-run: off\nnamespace-blacklist: a", "[{paused true} " + both + " {paused false}]"},
		{"no", "dry-run: off\nnamespace-blacklist: a\npaused: on", "[{paused true} " + both + "]"},
		{"yes", "dry-run: off\nnamespace-blacklist: a", "[" + both + "]"},
		{"yes", "paused: off\ndry-run: off\nnamespace-blacklist: a", "[" + both + " {paused false}]"},
		{"yes", "driver-fencing: a=none\ndry-run: off", "[{driver-fencing a=none} {dry-run false}]"},
		{"maybe", "dry-run: off\nnamespace-blacklist: a", "[" + both + "]"},
	} {
		var stored cluster.StoredSettings
		for name, value := range map[string]string{"paused": c.paused, "dry-run": "yes"} {
			stored.Settings = append(stored.Settings, &v1alpha1.Setting{Value: settings.JSON(value)})
			stored.Settings[len(stored.Settings)-1].Name = name
		}
		file, err := settings.ParseFile([]byte(c.file))
		if got := fmt.Sprint(settings.Writes(stored, file)); err != nil || got != c.want {
			t.Errorf("with paused %s, %q writes %s (%v), want %s", c.paused, c.file, got, err, c.want)
		}
	}
}

func TestWhatForbidsIsWrittenBeforeAFencingEntry(t *testing.T) {
	file := settings.File{
		settings.NameDriverFencing:      "a=none",
		settings.NameDryRun:             "true",
		settings.NameNamespaceBlacklist: "b",
		settings.NamePaused:             "true",
	}
	const want = "[{paused true} {dry-run true} {namespace-blacklist b} {driver-fencing a=none}]"
	if got := fmt.Sprint(settings.Writes(cluster.StoredSettings{}, file)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
