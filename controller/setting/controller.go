// Package setting keeps the Setting objects complete, applies the default-setting
// ConfigMap to them, and says in each one's status how it was understood.
package setting

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/internal/loop"
	"github.com/unmoor-io/unmoor/internal/telemetry"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const (
	// all is the only key: the settings are judged together.
	all = "settings"
	// kindRecheck is how often a warning about an unknown kind is checked. Kinds cannot be watched.
	kindRecheck      = time.Minute
	reconcileTimeout = 30 * time.Second
	eventAction      = "ApplySetting"
)

// Controller is the settings loop.
type Controller struct {
	*loop.Loop[string]
	store *datastore.Store
	emit  func(datastore.Event)
	log   logrus.FieldLogger
	// configMapError is the last one that was reported. A ConfigMap has no status to remember it in.
	configMapError string
}

// New wires a controller to a store that has not been started.
func New(ctx context.Context, store *datastore.Store, emit func(datastore.Event), log logrus.FieldLogger) *Controller {
	c := &Controller{store: store, emit: emit, log: log}
	c.Loop = loop.New(ctx, loop.Config[string]{Name: "setting", Workers: 1, Reconcile: c.reconcile, Routine: datastore.IsStale, Log: log})
	telemetry.MetricsFrom(ctx).ExportInvalidSettings(func() int { return len(settings.Load(store.CachedSettings()).Problems) })
	wake := func() { c.Wake(all) }
	store.OnSettingsChange(wake)
	store.OnVolumeSamplesChange(wake)
	store.Addons.Classes.OnChange(func(cache.Change[cluster.FenceClass]) { wake() })
	wake()
	return c
}

// reconcile reads live: from a lagging cache, an old ConfigMap could be applied over a new one.
func (c *Controller) reconcile(ctx context.Context, _ string) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, reconcileTimeout)
	defer cancel()
	stored, err := c.store.LiveSettings(ctx)
	if err != nil {
		return 0, err
	}
	c.reportConfigMap(stored.ConfigMap)

	written, err := c.writeValues(ctx, stored)
	errs := []error{err}
	facts := Facts{Volumes: c.store.CachedVolumeSamples(), FenceClasses: c.store.CachedFenceClasses(), Now: c.store.Now().Server}
	if len(settings.Load(written).ControllerBlacklist) > 0 {
		facts.Kinds, err = c.store.LiveKinds(ctx)
		errs = append(errs, err)
	}

	updates := Statuses(written, facts)
	// This comes first, so that a value that shows as applied can no longer be lost.
	if err := c.remember(ctx, written, updates); datastore.IsStale(err) {
		return 0, err
	} else if err != nil {
		facts.RememberError = err
		errs, updates = append(errs, err), Statuses(written, facts)
	}
	var next time.Duration
	cached := c.store.CachedSettings()
	for _, update := range updates {
		if warning(update.After).Reason == KindUnknown {
			next = kindRecheck
		}
		if !isCached(update.Before, cached) {
			// Some loops go by the cache alone, so the value is not in force yet. Its event brings the next pass.
			continue
		}
		if !update.Changed() {
			// This waits until the status is up to date. Writing the status causes another reconcile, which then gets here.
			errs = append(errs, c.store.DisownSetting(ctx, update.Before))
			continue
		}
		if err := c.store.SaveSettingStatus(ctx, update.After); err != nil {
			errs = append(errs, err)
			continue
		}
		c.announce(update)
	}
	return next, errors.Join(errs...)
}

func isCached(live *v1alpha1.Setting, cached cluster.StoredSettings) bool {
	found := cached.Find(live.Name)
	return found != nil && found.UID == live.UID && found.Generation >= live.Generation
}

func (c *Controller) remember(ctx context.Context, stored cluster.StoredSettings, updates []Update) error {
	stored.Settings = nil
	for _, update := range updates {
		stored.Settings = append(stored.Settings, update.After)
	}
	data := settings.Remember(stored)
	maps.Copy(data, c.store.CachedLastClasses(stored.Last))
	if stored.Last == nil || !maps.Equal(data, stored.Last.Data) {
		return c.store.SaveLastSettings(ctx, stored.Last, data)
	}
	return nil
}

// writeValues returns the settings as they are afterwards.
func (c *Controller) writeValues(ctx context.Context, stored cluster.StoredSettings) (cluster.StoredSettings, error) {
	var errs []error
	for _, setting := range Values(stored) {
		saved, err := c.store.SaveSettingValue(ctx, setting)
		if err != nil {
			errs = append(errs, err)
		} else if old := stored.Find(saved.Name); old != nil {
			*old = *saved
		} else {
			stored.Settings = append(stored.Settings, saved)
		}
	}
	return stored, errors.Join(errs...)
}

func (c *Controller) reportConfigMap(configMap *cluster.ConfigMap) {
	var message string
	if _, err := settings.ReadConfigMap(configMap); err != nil {
		message = "Nothing in it is applied, and no failover starts, until this is corrected: " + err.Error()
	}
	if message != "" && message != c.configMapError {
		about := corev1.ObjectReference{
			APIVersion: "v1", Kind: "ConfigMap", Namespace: configMap.Namespace, Name: configMap.Name, UID: configMap.UID,
		}
		c.warn(c.log, about, string(reason.InvalidSetting), message)
	}
	c.configMapError = message
}

func (c *Controller) announce(update Update) {
	before, after := update.Before, update.After
	log := c.log.WithField("setting", after.Name)
	about := corev1.ObjectReference{
		APIVersion: v1alpha1.GroupVersion.String(), Kind: "Setting",
		Namespace: after.Namespace, Name: after.Name, UID: after.UID, ResourceVersion: after.ResourceVersion,
	}
	if applied := condition(after, v1alpha1.SettingApplied); !after.Status.Applied {
		if applied.Message != condition(before, v1alpha1.SettingApplied).Message {
			c.warn(log, about, applied.Reason, applied.Message)
		}
	} else if !before.Status.Applied || before.Status.Understood != after.Status.Understood {
		log.WithField("value", after.Status.Understood).Info("Setting applied")
	}
	if w := warning(after); w.Status == metav1.ConditionTrue && w.Message != warning(before).Message {
		c.warn(log, about, w.Reason, w.Message)
	}
}

func (c *Controller) warn(log logrus.FieldLogger, about corev1.ObjectReference, why, message string) {
	event := datastore.Event{About: about, Warning: true, Reason: why, Action: eventAction, Message: message}
	c.emit(event)
	event.Log(log)
}

func warning(setting *v1alpha1.Setting) metav1.Condition {
	return condition(setting, v1alpha1.SettingWarning)
}

func condition(setting *v1alpha1.Setting, kind string) metav1.Condition {
	if found := meta.FindStatusCondition(setting.Status.Conditions, kind); found != nil {
		return *found
	}
	return metav1.Condition{}
}
