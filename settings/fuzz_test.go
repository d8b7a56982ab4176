package settings

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// maxErrorBytes bounds the error for one value, which ends up in a status and in Events.
const maxErrorBytes = 1 << 10

// valueSeeds has something for every syntax. Each is tried on every setting.
var valueSeeds = []string{
	"", " “True”\u00a0", "off", "Delete_StatefulSet Pod", "heartbeatlost", "WARN", "reject",
	"300", "1h 30 Minutes", ".25", "36499d23h59m59s999ms", "0.0001", "-1", "auto", "49 %", "101%",
	"Team-*, a;\r\n", `[a, "b"]`, "- a\n- 'b'", "null",
	"apps / sts, statefulsets.v1.apps; v1/ReplicationController", "A.io = Node-Off; *: none", "a=none,a=detach", "a=METHOD",
	"d\u0130sabled", "\u212aind", strings.Repeat("\xff", 2*maxQuoted) + "=none", "a=" + strings.Repeat("\x00", 2*maxQuoted),
}

// growingKinds is a list within MaxValueBytes whose canonical form is not.
func growingKinds() string {
	var list strings.Builder
	for i := range MaxValueBytes / len("g0000/rc,") {
		fmt.Fprintf(&list, "g%04d/rc,", i)
	}
	return list.String()
}

// valueChecker returns a check of what must hold for any value of any setting.
func valueChecker() func(*testing.T, Value) {
	patterns := map[Name]*regexp.Regexp{}
	for _, d := range Table {
		patterns[d.Name] = regexp.MustCompile(d.Pattern())
	}
	// The lists are not empty, so that a refusal that clears one shows.
	before := Defaults()
	before.ControllerBlacklist = OwnerKinds{{Name: "job"}}
	before.NamespaceBlacklist = NamespaceGlobs{"kept"}
	before.Fencing = Fencing{{"kept.io", None}}

	return func(t *testing.T, v Value) {
		for _, d := range Table {
			s := before
			canonical, err := d.Apply(&s, v)
			if err != nil {
				if !reflect.DeepEqual(s, before) || len(err.Error()) > maxErrorBytes {
					t.Fatalf("%s: an error of %d bytes, %.200v, with the change:\n%s", d.Name, len(err.Error()), err, cmp.Diff(before, s))
				}
				continue
			}
			for _, text := range []string{v.text, canonical} {
				// Admission makes the same replacement.
				if !patterns[d.Name].MatchString(strings.ReplaceAll(text, "\u0130", "i")) {
					t.Fatalf("%s: the parser accepts %.200q, and the pattern does not", d.Name, text)
				}
			}
			stored, err := FromJSON(JSON(canonical))
			if err != nil {
				t.Fatal(err)
			}
			reread := before
			if again, err := d.Apply(&reread, stored); err != nil || again != canonical || !reflect.DeepEqual(reread, s) {
				t.Fatalf("%s: the canonical form %.200q reads as %.200q, %v", d.Name, canonical, again, err)
			}
			// Spaces change no meaning, so only the size can be why this is refused.
			padded := Value{v.text + strings.Repeat(" ", max(0, MaxValueBytes+1-len(v.text))), v.collection}
			if _, err := d.Canonical(padded); err == nil {
				t.Fatalf("%s: a value of %d bytes is accepted", d.Name, len(padded.text))
			}
		}
	}
}

func FuzzValueAsText(f *testing.F) {
	for _, seed := range append(valueSeeds, growingKinds()) {
		f.Add(seed)
	}
	check := valueChecker()
	f.Fuzz(func(t *testing.T, text string) { check(t, Text(text)) })
}

func FuzzValueAsJSON(f *testing.F) {
	for _, seed := range valueSeeds {
		f.Add([]byte(JSON(seed)))
	}
	for _, seed := range []string{
		``, `null`, `true`, `0.25`, `3e2`, `[]`, `{}`, `["a", 123, null]`, `[["a"]]`, `{"a.io": "node_off", "*": "none"}`,
		`[{"a.io": "nodeoff"}, "*: none"]`, `{"a": {"b": 1}}`, `["[a", "b]"]`, `"\ud800"`, `[1,`,
	} {
		f.Add([]byte(seed))
	}
	check := valueChecker()
	f.Fuzz(func(t *testing.T, raw []byte) {
		value, err := FromJSON(json.RawMessage(raw))
		if err == nil {
			check(t, value)
		} else if len(err.Error()) > maxErrorBytes {
			t.Fatalf("an error of %d bytes: %.200v", len(err.Error()), err)
		}
	})
}

func FuzzParseFile(f *testing.F) {
	for i, seed := range valueSeeds {
		f.Add(fmt.Appendf(nil, "%s: %s\n", Table[i%len(Table)].Name, seed))
	}
	for _, d := range Table {
		f.Add(fmt.Appendf(nil, "%s: %s\n", d.Name, d.Default))
	}
	for _, seed := range []string{
		"```yaml\ndryRun:\u00a0yes # why\n```\n", "\ufeffpaused: on\r\n---\r\nPAUSED: 1\r\n",
		"\xff\xfep\x00a\x00u\x00s\x00e\x00d\x00:\x00 \x00y\x00",
		`{"controllerBlacklist": ["Job", "apps/Deployment"], "driver_fencing": {"*": "none"}}`,
		longhornBlacklist + ": &a\n  - job\n  - ~\nnamespace-blacklist: *a\n", "namespace-blacklist: &a [*a]",
		"driver-fencing:\n  - a.io: detach\n  - |\n    b.io=none\n", "driver-fencing: *=none", "<<: {paused: true}", "? [a]\n: !!binary eQ==",
		"paused: *" + strings.Repeat("a", 12*maxErrorBytes), strings.Repeat("a\n---\n", 400),
	} {
		f.Add([]byte(seed))
	}
	blankLines := bytes.Repeat([]byte("\n"), MaxFileBytes+1)
	f.Fuzz(func(t *testing.T, content []byte) {
		file, err := ParseFile(content)
		if err != nil {
			if file != nil || len(err.Error()) > maxErrors*maxErrorBytes {
				t.Fatalf("the values %v, with an error of %d bytes: %.200v", file, len(err.Error()), err)
			}
			return
		}
		for name, value := range file {
			d, known := definition(name)
			if !known {
				t.Fatalf("%q is not a setting", name)
			}
			if again, err := d.Canonical(Text(value)); again != value || err != nil {
				t.Fatalf("%s: %.200q reads as %.200q, %v", name, value, again, err)
			}
		}
		written, err := json.Marshal(file)
		if err != nil {
			t.Fatal(err)
		}
		if again, err := ParseFile(written); err != nil || !maps.Equal(again, file) {
			t.Fatalf("%.200s reads as %v, %v", written, again, err)
		}
		padded := slices.Concat(content, blankLines[min(len(content), len(blankLines)):])
		if _, err := ParseFile(padded); !errors.Is(err, errFileTooLarge) {
			t.Fatalf("a file of %d bytes gives %v", len(padded), err)
		}
	})
}

func FuzzParseOwnerKind(f *testing.F) {
	for _, seed := range []string{
		"StatefulSet", "sts", "apps / sts", "apps/v1/StatefulSet",
		"statefulsets.apps.kruise.io", "statefulsets.v1beta1.apps", "v1/Pod", "pods.v1",
		"core/ReplicationController", "apps/v1", "/Job", "v2/Job", "a/b/c/d", "a.b/c.d", "job.",
		"\u212a\u0130nd", strings.Repeat("\xff", 4*maxErrorBytes),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, entry string) {
		kind, err := ParseOwnerKind(entry)
		if err != nil {
			if kind != (OwnerKind{}) || len(err.Error()) > maxErrorBytes {
				t.Fatalf("the kind %v, with an error of %d bytes: %.200v", kind, len(err.Error()), err)
			}
			return
		}
		if again, err := ParseOwnerKind(kind.String()); again != kind || err != nil {
			t.Fatalf("%#v reads back as %#v, %v", kind, again, err)
		}
		// An entry that covers nothing would be a blacklist that protects nothing.
		if !kind.Matches(kind.Group, strings.ToUpper(kind.Name)) {
			t.Fatalf("%#v does not cover itself", kind)
		}
		if covers := kind.Matches(kind.Group+".other.io", kind.Name); covers != (kind.Group == "") {
			t.Fatalf("%#v covers another group: %t", kind, covers)
		}
		listed, err := ownerKindsSyntax.Canonical(Text(entry))
		fits := max(len(entry), len(kind.String())) <= MaxValueBytes
		if fits && (listed != kind.String() || err != nil) {
			t.Fatalf("%#v reads in a list as %q, %v", kind, listed, err)
		}
	})
}
