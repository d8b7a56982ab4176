package reason_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/unmoor-io/unmoor/types/reason"
)

// declared reads the source, since a program cannot list its own constants.
func declared(t *testing.T) (values []string) {
	files, err := filepath.Glob("*.go")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			spec, ok := node.(*ast.ValueSpec)
			if !ok {
				continue
			}
			if kind, ok := spec.Type.(*ast.Ident); !ok || kind.Name != "Reason" {
				continue
			}
			for i, name := range spec.Names {
				if literal, ok := spec.Values[i].(*ast.BasicLit); !ok || literal.Value != strconv.Quote(name.Name) {
					t.Errorf("the value of %s is not its name", name)
				}
				values = append(values, name.Name)
			}
		}
	}
	return values
}

func TestCatalogExplainsEveryReasonOnce(t *testing.T) {
	outcomes := []reason.Outcome{reason.Ignored, reason.Waiting, reason.Held, reason.Moving, reason.Done, reason.Request, reason.Remount}
	var listed []string
	for _, entry := range reason.Catalog {
		listed = append(listed, string(entry.Reason))
		if entry.Meaning == "" || entry.Remedy == "" || !slices.Contains(outcomes, entry.Reason.Outcome()) {
			t.Errorf("the entry lacks a meaning, a remedy or an outcome: %+v", entry)
		}
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(declared(t))), slices.Sorted(slices.Values(listed))); diff != "" {
		t.Errorf("reasons (-declared +in the catalog):\n%s", diff)
	}
}
