package release

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/yaml"
)

const chartDir = "deploy/chart"

// chartArchive stands in for helm package, which would take in files that Git ignores.
func (s Source) chartArchive(ctx context.Context, chartVersion *version.Version) (file, error) {
	names, err := s.chartFiles(ctx)
	if err != nil {
		return file{}, err
	}
	var files []file
	for _, name := range names {
		content, err := os.ReadFile(s.path(path.Join(chartDir, name)))
		if errors.Is(err, fs.ErrNotExist) {
			continue // Git lists a deleted file until the deletion is staged.
		}
		if err == nil && name == "Chart.yaml" {
			content, err = stamp(content, chartVersion.String(), s.Version)
		}
		if err != nil {
			return file{}, fmt.Errorf("the chart's %s: %w", name, err)
		}
		files = append(files, file{name: path.Join(program, name), content: content})
	}
	content, err := gzippedTarOf(files...)
	return file{name: fmt.Sprintf("%s-%s.tgz", program, chartVersion), content: content}, err
}

func (s Source) chartFiles(ctx context.Context) ([]string, error) {
	var complaint bytes.Buffer
	cmd := exec.CommandContext(ctx, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	cmd.Dir, cmd.Stderr = s.path(chartDir), &complaint
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("asking Git for the chart's files: %w: %s", err, bytes.TrimSpace(complaint.Bytes()))
	}
	names := strings.FieldsFunc(string(out), func(r rune) bool { return r == 0 })
	if !slices.Contains(names, "Chart.yaml") {
		return nil, fmt.Errorf("%s has no Chart.yaml that Git lists", chartDir)
	}
	slices.Sort(names)
	return names, nil
}

// stamp sets the versions in Chart.yaml. The image's default tag is appVersion.
func stamp(chartYAML []byte, chartVersion, appVersion string) ([]byte, error) {
	metadata := map[string]any{}
	if err := yaml.Unmarshal(chartYAML, &metadata); err != nil {
		return nil, err
	}
	metadata["version"], metadata["appVersion"] = chartVersion, appVersion
	return yaml.Marshal(metadata)
}
