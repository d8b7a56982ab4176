package settings

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// ConfigMap is the default-setting ConfigMap, and how far it has been applied.
type ConfigMap struct {
	Values File
	// Pending lists the keys that still have to be written to their Settings: those whose value has
	// changed since it was last applied, and all of a ConfigMap that is new.
	Pending []Name
	// Err says why the ConfigMap is invalid. It then gives no values.
	Err error
}

// ConfigMapOf reads the default-setting ConfigMap, which may be missing.
func ConfigMapOf(stored cluster.StoredSettings) (c ConfigMap) {
	stored = Recall(stored)
	c.Values, c.Err = ReadConfigMap(stored.ConfigMap)
	for _, name := range slices.Sorted(maps.Keys(c.Values)) {
		setting := stored.Find(string(name))
		neverApplied := setting == nil || setting.Status.FromConfigMap == nil
		if neverApplied || *setting.Status.FromConfigMap != c.Values[name] || isNewTo(setting, stored.ConfigMap) {
			c.Pending = append(c.Pending, name)
		}
	}
	return c
}

// ReadConfigMap reads the values alone.
func ReadConfigMap(configMap *cluster.ConfigMap) (File, error) {
	if configMap == nil {
		return File{}, nil
	}
	content, found := configMap.Data[types.DefaultSettingKey]
	if !found && len(configMap.Data) > 0 {
		return nil, fmt.Errorf("ConfigMap %s has the key %s, but settings are read from %q", configMap.Name,
			quote(slices.Min(slices.Collect(maps.Keys(configMap.Data)))), types.DefaultSettingKey)
	}
	file, err := ParseFile([]byte(content))
	if err != nil {
		return nil, fmt.Errorf("ConfigMap %s: %s", configMap.Name, strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	return file, nil
}

// isNewTo reports whether the ConfigMap is another than the one that was last applied to the Setting.
func isNewTo(setting *v1alpha1.Setting, configMap *cluster.ConfigMap) bool {
	if applied := setting.Status.ConfigMapUID; applied != "" {
		return applied != configMap.UID
	}
	// A Setting that was stored without the UID has only its age to go by.
	written := setting.CreationTimestamp.Time
	for _, entry := range setting.ManagedFields {
		if entry.Subresource == "" && entry.Time != nil && entry.Time.After(written) {
			written = entry.Time.Time
		}
	}
	return !written.IsZero() && configMap.Created.After(written)
}

// Overridden returns the values in the default-setting ConfigMap that were applied, and have been changed in their Settings since.
func Overridden(stored cluster.StoredSettings) File {
	configMap, stored := ConfigMapOf(stored), Recall(stored)
	maps.DeleteFunc(configMap.Values, func(name Name, value string) bool {
		current, _ := valueOf(stored, name)
		return current == value || slices.Contains(configMap.Pending, name)
	})
	return configMap.Values
}
