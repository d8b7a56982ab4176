package datastore

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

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
