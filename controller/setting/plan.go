package setting

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unmoor-io/unmoor/controller/fencing"
	"github.com/unmoor-io/unmoor/controller/fencing/network"
	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// KindUnknown is the reason of the warning about a blacklisted kind that the cluster lacks.
const KindUnknown = "KindUnknown"

// Restored is the reason of the warning on a Setting that got its last value back, until it is changed.
const Restored = "Restored"

// NotRemembered is the reason of the warning on a Setting that would lose its value if it were deleted.
const NotRemembered = "NotRemembered"

// Values returns the Settings to create, and those whose value the ConfigMap changes.
func Values(stored cluster.StoredSettings) []*v1alpha1.Setting {
	configMap, stored := settings.ConfigMapOf(stored), settings.Recall(stored)
	var writes []*v1alpha1.Setting
	for _, d := range settings.Table {
		setting, value := stored.Find(string(d.Name)).DeepCopy(), d.Default
		exists := setting != nil && setting.ResourceVersion != ""
		switch {
		case slices.Contains(configMap.Pending, d.Name):
			if value = configMap.Values[d.Name]; exists && holds(setting, value) {
				continue
			}
			if setting != nil {
				delete(setting.Annotations, types.RestoredAnnotation)
			}
		case exists && hasFormerDefault(setting, d):
		case exists:
			continue
		case setting != nil:
			writes = append(writes, setting)
			continue
		}
		setting = cmp.Or(setting, &v1alpha1.Setting{ObjectMeta: metav1.ObjectMeta{Namespace: stored.Namespace, Name: string(d.Name)}})
		setting.Value = settings.JSON(value)
		writes = append(writes, setting)
	}
	return writes
}

// hasFormerDefault reports whether an earlier manager created the Setting, and nobody has chosen its value since.
func hasFormerDefault(setting *v1alpha1.Setting, d settings.Definition) bool {
	_, restored := setting.Annotations[types.RestoredAnnotation]
	chosen := setting.Generation > 1 || restored || setting.Status.FromConfigMap != nil || datastore.WrittenByOthers(setting)
	// One that a command has just created looks the same, but no earlier manager has read it.
	readEarlier := len(setting.Status.Conditions) > 0 && setting.Status.Default != d.Default
	return d.FormerDefault != "" && holds(setting, d.FormerDefault) && readEarlier && !chosen
}

func holds(setting *v1alpha1.Setting, canonical string) bool {
	understood, err := settings.Understood(setting)
	return err == nil && understood == canonical
}

// Facts is what warnings are judged by.
type Facts struct {
	// Volumes holds one of each sort of volume in use.
	Volumes      []cluster.Mount
	FenceClasses []*cluster.FenceClass
	// Kinds is nil if the cluster's kinds are not known.
	Kinds []schema.GroupKind
	// RememberError is why the Settings' values could not be stored for their return, if so.
	RememberError error
	Now           time.Time
}

// Update is a Setting with its present status and with the one that it should have.
type Update struct{ Before, After *v1alpha1.Setting }

// Changed reports whether there is anything to write.
func (u Update) Changed() bool { return !equality.Semantic.DeepEqual(u.Before.Status, u.After.Status) }

// Statuses works out every Setting's status.
func Statuses(stored cluster.StoredSettings, facts Facts) []Update {
	cfg, configMap, recalled := settings.Load(stored), settings.ConfigMapOf(stored), settings.Recall(stored)
	updates := make([]Update, len(stored.Settings))
	for i, before := range stored.Settings {
		after, name := recalled.Find(before.Name).DeepCopy(), settings.Name(before.Name)
		set := func(kind string, status metav1.ConditionStatus, why, message string) {
			meta.SetStatusCondition(&after.Status.Conditions, metav1.Condition{
				Type: kind, Status: status, Reason: why, Message: message,
				ObservedGeneration: after.Generation, LastTransitionTime: metav1.NewTime(facts.Now),
			})
		}

		understood, err := settings.Understood(before)
		after.Status.Applied, after.Status.Understood = err == nil, understood
		// The status keeps the old default until the value has followed, in case that write has failed.
		if d, unknown := settings.Lookup(before.Name); unknown == nil && !hasFormerDefault(before, d) {
			after.Status.Default = d.Default
		}
		if err == nil {
			set(v1alpha1.SettingApplied, metav1.ConditionTrue, "Understood", "The value is in force.")
		} else {
			set(v1alpha1.SettingApplied, metav1.ConditionFalse, string(reason.InvalidSetting),
				"No failover starts until this is corrected: "+err.Error())
		}

		// FromConfigMap is kept while the ConfigMap is missing or unreadable, so that repairing it does not undo an edit by hand.
		if value, listed := configMap.Values[name]; listed && (holds(before, value) || !slices.Contains(configMap.Pending, name)) {
			after.Status.FromConfigMap, after.Status.ConfigMapUID = &value, stored.ConfigMap.UID
		} else if !listed && configMap.Err == nil && stored.ConfigMap != nil {
			after.Status.FromConfigMap, after.Status.ConfigMapUID = nil, ""
		}

		why, message := warningFor(name, cfg, configMap.Err, facts)
		if _, restored := before.Annotations[types.RestoredAnnotation]; restored && before.Generation <= 1 {
			why, message = Restored, restoredMessage(name, cfg)
		}
		if d, err := settings.Lookup(before.Name); err == nil && facts.RememberError != nil && d.Restricts && understood != d.Default {
			why, message = NotRemembered, "The value is in force, but would not come back if the Setting were deleted: "+facts.RememberError.Error()
		}
		after.Status.DriversWithoutFencing = nil
		if why == string(reason.NoFencing) {
			after.Status.DriversWithoutFencing = fencing.DriversWithoutEntry(facts.Volumes, cfg)
		}
		if why != "" {
			set(v1alpha1.SettingWarning, metav1.ConditionTrue, why, message)
		} else {
			meta.RemoveStatusCondition(&after.Status.Conditions, v1alpha1.SettingWarning)
		}
		updates[i] = Update{before, after}
	}
	return updates
}

func restoredMessage(name settings.Name, cfg settings.Settings) string {
	// Only the Settings of the table are ever restored.
	d, _ := settings.Lookup(string(name))
	return fmt.Sprintf("The Setting was deleted, and is back with its last value, since its default may allow more. To reset it: %s",
		cfg.SetCommand(name, d.Default))
}

func warningFor(name settings.Name, cfg settings.Settings, fileErr error, facts Facts) (why, message string) {
	selectsByPolicy := name == settings.NamePolicy && cfg.Policy != settings.DoNothing
	selectsByOwnership := name == settings.NameControllerOwned && cfg.DeleteControllerOwned
	fencesSelectedPods := name == settings.NameDriverFencing && cfg.Selecting()
	switch {
	case name == settings.NamePolicy && fileErr != nil:
		return string(reason.InvalidSetting), "No failover starts until this is corrected: " + fileErr.Error()
	case name == settings.NameControllerBlacklist && facts.Kinds != nil:
		if unknown := cfg.ControllerBlacklist.Unknown(facts.Kinds); len(unknown) > 0 {
			return KindUnknown, fmt.Sprintf("The cluster has no kind %s, so that protects nothing yet. "+
				"Check the spelling against: kubectl api-resources", strings.Join(unknown, " or "))
		}
	case (selectsByPolicy || selectsByOwnership || fencesSelectedPods) && !cfg.Invalid(settings.NameDriverFencing):
		if drivers := fencing.DriversWithoutEntry(facts.Volumes, cfg); len(drivers) > 0 {
			return string(reason.NoFencing), cfg.NoFencingWarning(drivers).Text()
		}
		if drivers := network.DriversWithoutClass(facts.Volumes, facts.FenceClasses, cfg); len(drivers) > 0 {
			return string(reason.NoFenceAddress), fmt.Sprintf("The method for %s is %s, but there is no NetworkFenceClass for it. "+
				"Install csi-addons %s or later, and create one.",
				strings.Join(drivers, ", "), settings.NetworkFence, cluster.OldestCSIAddons)
		}
	}
	return "", ""
}
