package report_test

import (
	"bytes"
	"maps"
	"testing"

	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/app/cli/screen"
	"github.com/unmoor-io/unmoor/settings"
)

// What settings validate prints gets pasted back into the file.
func FuzzValidatedValuesReadTheSame(f *testing.F) {
	for _, seed := range []string{
		"", "yes", "1.5h", "49 %", "warn", "*", "b, *-a", "*=none; a.io: detach", "apps/v1/sts", "010", "1e3", "Null",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		values := settings.File{}
		for _, d := range settings.Table {
			if canonical, err := d.Canonical(settings.Text(typed)); err == nil {
				values[d.Name] = canonical
			}
		}
		var printed bytes.Buffer
		report.Values{Values: values}.Write(screen.New(&printed), report.Invocation{})
		if again, err := settings.ParseFile(printed.Bytes()); err != nil || !maps.Equal(again, values) {
			t.Fatalf("%v is printed as\n%swhich reads as %v, %v", values, &printed, again, err)
		}
	})
}
