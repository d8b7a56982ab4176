package settings

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// last is what is remembered of one Setting, under its name in types.LastSettingsConfigMap.
type last struct {
	Value         string       `json:"value"`
	FromConfigMap *string      `json:"fromConfigMap,omitempty"`
	ConfigMapUID  k8stypes.UID `json:"configMapUID,omitempty"`
}

func lastOf(stored cluster.StoredSettings, name Name) (l last, known bool) {
	known = stored.Last != nil && json.Unmarshal([]byte(stored.Last.Data[string(name)]), &l) == nil
	return l, known
}

// Recall returns the settings with each deleted Setting as the manager will recreate it, so that deleting
// one never loosens a restriction. The recreated ones have no resourceVersion.
func Recall(stored cluster.StoredSettings) cluster.StoredSettings {
	stored.Settings = slices.Clone(stored.Settings)
	for _, d := range Table {
		i := slices.IndexFunc(stored.Settings, func(s *v1alpha1.Setting) bool { return s.Name == string(d.Name) })
		if i >= 0 && len(stored.Settings[i].Status.Conditions) > 0 {
			continue
		}
		l, known := lastOf(stored, d.Name)
		if !known {
			continue
		}
		if i < 0 {
			i, stored.Settings = len(stored.Settings), append(stored.Settings, restored(stored.Namespace, d, l))
		}
		// A new object has no status yet, and the ConfigMap would overwrite it for that alone.
		setting := stored.Settings[i].DeepCopy()
		setting.Status.FromConfigMap, setting.Status.ConfigMapUID = l.FromConfigMap, l.ConfigMapUID
		stored.Settings[i] = setting
	}
	return stored
}

func restored(namespace string, d Definition, l last) *v1alpha1.Setting {
	setting := &v1alpha1.Setting{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: string(d.Name)}, Value: JSON(d.Default)}
	switch fromConfigMap := l.FromConfigMap != nil && *l.FromConfigMap == l.Value; {
	case fromConfigMap:
		setting.Value = JSON(l.Value)
	case d.Restricts && l.Value != d.Default:
		setting.Value, setting.Annotations = JSON(l.Value), map[string]string{types.RestoredAnnotation: "true"}
	}
	return setting
}

// Remember returns the content of types.LastSettingsConfigMap for the Settings. Of one that is
// invalid or missing, what was known stays.
func Remember(stored cluster.StoredSettings) map[string]string {
	data := map[string]string{}
	for _, d := range Table {
		l, known := lastOf(stored, d.Name)
		if value, valid := valueOf(stored, d.Name); valid {
			status := stored.Find(string(d.Name)).Status
			l, known = last{value, status.FromConfigMap, status.ConfigMapUID}, true
		}
		if known {
			text, _ := json.Marshal(l) // A plain struct always encodes.
			data[string(d.Name)] = string(text)
		}
	}
	return data
}
