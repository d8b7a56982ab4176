package cli

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// store writes the values, and reports them once a manager has read them.
func (k console) store(values settings.File) error {
	client, err := k.connect(k.String(flagNamespace))
	if err != nil {
		return err
	}
	before, err := client.LiveSettings(k.ctx())
	if err != nil {
		return err
	}
	writes := settings.Writes(before, values)
	for _, w := range writes {
		// A missing permission or namespace shows here, before anything has changed.
		_, err := client.SaveSettingValue(k.ctx(), settingFor(before, w), metav1.DryRunAll)
		if err != nil && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("%w\nNothing was changed", err)
		}
	}
	for i, w := range writes {
		if err := writeSetting(k.ctx(), client, w); err != nil {
			if i > 0 {
				err = fmt.Errorf("%w\nOnly some values are stored, so nothing new starts. Run this again", err)
			}
			if resume := (settings.Write{Name: settings.NamePaused, Value: "false"}); i > 0 && writes[len(writes)-1] == resume {
				err = fmt.Errorf("%w, and then: %s", err, k.invocation.Command(settings.Load(before).SetCommand(resume.Name, resume.Value)))
			}
			return err
		}
	}
	awaited := values.Names()
	for _, w := range writes {
		// The last write may end a pause that the values do not name.
		awaited = types.AppendNew(awaited, w.Name)
	}
	after, read, err := k.awaitApplied(client, awaited)
	if err != nil {
		return fmt.Errorf("the values are stored, but cannot be read back: %w", err)
	}
	return k.show(report.NewChange(values, before, after, read))
}

func settingFor(stored cluster.StoredSettings, w settings.Write) *v1alpha1.Setting {
	setting := stored.Find(string(w.Name)).DeepCopy()
	if setting == nil {
		setting = &v1alpha1.Setting{}
	}
	setting.Name, setting.Value = string(w.Name), settings.JSON(w.Value)
	return setting
}

// writeSetting tries again if the manager creates the Setting, or writes its status, at the same moment.
func writeSetting(ctx context.Context, client *datastore.Client, w settings.Write) error {
	return retry.OnError(retry.DefaultBackoff, datastore.IsStale, func() error {
		stored, err := client.LiveSettings(ctx)
		if err == nil {
			_, err = client.SaveSettingValue(ctx, settingFor(stored, w))
		}
		return err
	})
}

// awaitApplied returns the settings as they are when the wait ends, and whether a manager has read all the named ones.
func (k console) awaitApplied(client *datastore.Client, names []settings.Name) (stored cluster.StoredSettings, read bool, err error) {
	defer k.err.Progress("Waiting for the manager to read the values")()
	pending := func(name settings.Name) bool { return report.NewSetting(stored, name).State == report.Pending }
	read, err = k.awaitManager(client, appliedPatience, func(ctx context.Context) (bool, error) {
		stored, err = client.LiveSettings(ctx)
		return !slices.ContainsFunc(names, pending), err
	})
	return stored, read, err
}
