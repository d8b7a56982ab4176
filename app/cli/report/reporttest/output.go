package reporttest

import (
	"strings"
	"testing"

	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/app/cli/screen"
	"github.com/unmoor-io/unmoor/internal/golden"
)

// Text is what a person would see.
func Text(r report.Report) string {
	var out strings.Builder
	r.Write(screen.New(&out), report.Invocation{Program: "unmoor"})
	return out.String()
}

// Data is what -o would print.
func Data(t *testing.T, format screen.Format, r report.Report) string {
	var out strings.Builder
	if err := screen.Data(screen.New(&out), format, r); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// Matches compares a report's text with a golden file, and its Problem with the one given.
func Matches(t *testing.T, name string, r report.Report, problem bool) {
	t.Helper()
	golden.Match(t, name, Text(r))
	if r.Problem() != problem {
		t.Errorf("%s: Problem is %t", name, r.Problem())
	}
}
