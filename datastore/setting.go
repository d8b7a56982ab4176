package datastore

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

var settingResource = cache.Resource[*v1alpha1.Setting, v1alpha1.Setting]{
	Name: v1alpha1.SettingsResource, Essential: true,
	Example: &v1alpha1.Setting{},
	Trim:    func(s *v1alpha1.Setting) *v1alpha1.Setting { return s },
	Same: func(a, b *v1alpha1.Setting) bool {
		return a.UID == b.UID && a.Generation == b.Generation && reflect.DeepEqual(a.Status, b.Status)
	},
}

func configMapResource(name string) cache.Resource[*corev1.ConfigMap, cluster.ConfigMap] {
	return cache.Resource[*corev1.ConfigMap, cluster.ConfigMap]{
		Name: "configmaps", Essential: true,
		Example: &corev1.ConfigMap{}, Trim: trimConfigMap, Same: cache.SameButForVersion[cluster.ConfigMap],
		FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, name).String(),
	}
}

func trimConfigMap(configMap *corev1.ConfigMap) *cluster.ConfigMap {
	data := map[string]string{}
	// kubectl puts a file here that is not UTF-8, as some Windows editors save it.
	for key, content := range configMap.BinaryData {
		data[key] = string(content)
	}
	maps.Copy(data, configMap.Data)
	return &cluster.ConfigMap{Meta: cache.MetaOf(configMap), Created: configMap.CreationTimestamp.Time, Data: data}
}

func (c *Client) storedSettings(settings []*v1alpha1.Setting, configMap, last *cluster.ConfigMap) cluster.StoredSettings {
	slices.SortFunc(settings, func(a, b *v1alpha1.Setting) int { return strings.Compare(a.Name, b.Name) })
	return cluster.StoredSettings{Namespace: c.namespace, Settings: settings, ConfigMap: configMap, Last: last}
}

// CachedSettings returns the Settings and the default-setting ConfigMap.
func (s *Store) CachedSettings() cluster.StoredSettings {
	return s.storedSettings(s.stored.All(), s.configMaps.Get(types.Key(s.namespace, types.DefaultSettingConfigMap)),
		s.LastSettings.Get(types.Key(s.namespace, types.LastSettingsConfigMap)))
}

// LiveSettings returns the Settings and the default-setting ConfigMap. The ConfigMap is
// read last, so that one which is being applied is always seen as such.
func (c *Client) LiveSettings(ctx context.Context) (cluster.StoredSettings, error) {
	list, err := c.settings.List(ctx, metav1.ListOptions{})
	if err != nil {
		return cluster.StoredSettings{}, Wrap(err, "listing the Settings in", c.namespace)
	}
	last, err := c.liveConfigMap(ctx, types.LastSettingsConfigMap)
	if err != nil {
		return cluster.StoredSettings{}, err
	}
	configMap, err := c.liveConfigMap(ctx, types.DefaultSettingConfigMap)
	return c.storedSettings(pointers(list.Items), configMap, last), err
}

func (c *Client) liveConfigMap(ctx context.Context, name string) (*cluster.ConfigMap, error) {
	full, err := c.kube.CoreV1().ConfigMaps(c.namespace).Get(ctx, name, metav1.GetOptions{})
	return Trimmed(full, Wrap(err, "reading ConfigMap", name), trimConfigMap)
}

// SaveLastSettings replaces that version of the ConfigMap in which the Settings are remembered, or with nil creates it.
func (c *Client) SaveLastSettings(ctx context.Context, before *cluster.ConfigMap, data map[string]string) (err error) {
	configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: types.LastSettingsConfigMap}, Data: data}
	if configMaps := c.kube.CoreV1().ConfigMaps(c.namespace); before == nil {
		_, err = configMaps.Create(ctx, configMap, metav1.CreateOptions{})
	} else {
		configMap.ResourceVersion = before.ResourceVersion
		_, err = configMaps.Update(ctx, configMap, metav1.UpdateOptions{})
	}
	return Wrap(err, "writing ConfigMap", configMap.Name)
}

// DeleteLastSettings deletes that ConfigMap, if there is one.
func (c *Client) DeleteLastSettings(ctx context.Context) error {
	err := c.kube.CoreV1().ConfigMaps(c.namespace).Delete(ctx, types.LastSettingsConfigMap, metav1.DeleteOptions{})
	if !apierrors.IsNotFound(err) {
		return Wrap(err, "deleting ConfigMap", types.LastSettingsConfigMap)
	}
	return nil
}

// OnSettingsChange calls fn when a Setting or the default-setting ConfigMap changes.
func (s *Store) OnSettingsChange(fn func()) {
	s.stored.OnChange(func(cache.Change[v1alpha1.Setting]) { fn() })
	s.configMaps.OnChange(func(cache.Change[cluster.ConfigMap]) { fn() })
	s.LastSettings.OnChange(func(cache.Change[cluster.ConfigMap]) { fn() })
}

// SaveSettingValue creates a Setting that has no resourceVersion, and otherwise updates that version. dryRun is the API server's option.
func (c *Client) SaveSettingValue(ctx context.Context, setting *v1alpha1.Setting, dryRun ...string) (*v1alpha1.Setting, error) {
	if setting.ResourceVersion == "" {
		created, err := c.settings.Create(ctx, setting, metav1.CreateOptions{FieldManager: fieldManager, DryRun: dryRun})
		return created, Wrap(err, "creating Setting", setting.Name)
	}
	updated, err := c.settings.Update(ctx, setting, metav1.UpdateOptions{FieldManager: fieldManager, DryRun: dryRun})
	return updated, Wrap(err, "updating Setting", setting.Name)
}

// SaveSettingStatus updates the status of that version of the Setting.
func (c *Client) SaveSettingStatus(ctx context.Context, setting *v1alpha1.Setting) error {
	_, err := c.settings.UpdateStatus(ctx, setting, metav1.UpdateOptions{})
	return Wrap(err, "updating the status of Setting", setting.Name)
}

// fieldManager is the name under which the manager and the commands write a Setting's value.
const fieldManager = "unmoor"

// DisownSetting gives up unmoor's ownership of that version's fields, so that a server-side apply of another value meets no
// conflict. It must have a status: the API server takes an object with no managed fields at all to be wholly someone else's.
func (c *Client) DisownSetting(ctx context.Context, setting *v1alpha1.Setting) error {
	others := slices.DeleteFunc(slices.Clone(setting.ManagedFields), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == fieldManager && entry.Subresource == ""
	})
	if len(others) == 0 || len(others) == len(setting.ManagedFields) {
		return nil
	}
	setting = setting.DeepCopy()
	setting.ManagedFields = others
	_, err := c.settings.Update(ctx, setting, metav1.UpdateOptions{FieldManager: fieldManager})
	return Wrap(err, "giving up the fields of Setting", setting.Name)
}

// WrittenByOthers reports whether any program but unmoor has written to the Setting, if only to apply the value that it had.
func WrittenByOthers(setting *v1alpha1.Setting) bool {
	return slices.ContainsFunc(setting.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager != fieldManager && entry.Subresource == ""
	})
}
