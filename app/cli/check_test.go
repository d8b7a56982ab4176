package cli

import (
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

func TestCheckWaitsForTheChartsValuesButNotForEver(t *testing.T) {
	for appliedAfter, want := range map[time.Duration]time.Duration{0: 0, 3 * time.Second: 3 * time.Second, time.Hour: appliedPatience} {
		// The clock is the test's own.
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			awaitNewValues(t.Context(), func() cluster.StoredSettings {
				stored := cluster.StoredSettings{ConfigMap: &cluster.ConfigMap{Data: map[string]string{types.DefaultSettingKey: "dry-run: true"}}}
				if time.Since(began) >= appliedAfter {
					dryRun := &v1alpha1.Setting{ObjectMeta: metav1.ObjectMeta{Name: string(settings.NameDryRun)}}
					dryRun.Status.FromConfigMap = new("true")
					stored.Settings = append(stored.Settings, dryRun)
				}
				return stored
			})
			if waited := time.Since(began); waited != want {
				t.Errorf("with the values applied after %s, it waited %s, want %s", appliedAfter, waited, want)
			}
		})
	}
}
