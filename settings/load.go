package settings

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// Load reads the stored settings. What cannot be read becomes a Problem, never a default.
func Load(stored cluster.StoredSettings) Settings {
	stored = Recall(stored)
	s := Defaults()
	s.Namespace = stored.Namespace
	for _, setting := range stored.Settings {
		if _, err := read(&s, setting); err != nil {
			s.Problems = append(s.Problems, Problem{Name(setting.Name), fmt.Sprintf("Setting %s: %v", setting.Name, err)})
		}
	}
	if s.Invalid(NameDryRun) {
		s.DryRun = true
	}

	configMap := ConfigMapOf(stored)
	if configMap.Err != nil {
		s.Problems = append(s.Problems, Problem{Message: configMap.Err.Error()})
	}
	if len(configMap.Pending) > 0 {
		s.Problems = append(s.Problems, Problem{Message: fmt.Sprintf("ConfigMap %s is not applied yet for %s",
			types.DefaultSettingConfigMap, strings.Join(texts(configMap.Pending), ", "))})
	}
	return s
}

// Understood returns a stored Setting's value in its canonical form, or why it is refused.
func Understood(setting *v1alpha1.Setting) (string, error) { return read(&Settings{}, setting) }

// read applies one stored Setting to s, and returns its value as understood.
func read(s *Settings, setting *v1alpha1.Setting) (string, error) {
	d, err := Lookup(setting.Name)
	if err != nil {
		return "", fmt.Errorf("%w; delete this object", err)
	}
	if string(d.Name) != setting.Name {
		// Two objects for one setting could disagree.
		return "", fmt.Errorf("the Setting must be named %q; set that one and delete this object", d.Name)
	}
	value, err := FromJSON(setting.Value)
	if err != nil {
		return "", err
	}
	return d.Apply(s, value)
}

// Suppose returns the settings as they would be with these values stored.
func Suppose(stored cluster.StoredSettings, values File) Settings {
	stored = Recall(stored)
	for name, value := range values {
		setting := &v1alpha1.Setting{}
		if old := stored.Find(string(name)); old != nil {
			setting = old.DeepCopy()
			stored.Settings = slices.DeleteFunc(stored.Settings, func(s *v1alpha1.Setting) bool { return s == old })
		}
		setting.Name, setting.Value = string(name), JSON(value)
		stored.Settings = append(stored.Settings, setting)
	}
	return Load(stored)
}
