package result

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

func path(dir string, scenario Scenario) string { return filepath.Join(dir, string(scenario)+".jsonl") }

// Append adds a run to its scenario's file. That is one write, so several clusters
// can share a file, and no run ever replaces another.
func Append(dir string, run Run) error {
	line, err := json.Marshal(run)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path(dir, run.Scenario), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(append(line, '\n'))
	return errors.Join(err, file.Close())
}

// Read returns a scenario's runs, or none if it has no file.
func Read(dir string, scenario Scenario) ([]Run, error) {
	content, err := os.ReadFile(path(dir, scenario))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var runs []Run
	for line := range bytes.Lines(content) {
		var run Run
		if err := json.Unmarshal(line, &run); err != nil {
			return nil, fmt.Errorf("%s, line %d: %w", path(dir, scenario), len(runs)+1, err)
		}
		runs = append(runs, run)
	}
	return runs, nil
}
