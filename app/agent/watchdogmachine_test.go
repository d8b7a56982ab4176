package agent

import (
	"os"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

func TestAFailureIsKeptForTheNextBoot(t *testing.T) {
	root := t.TempDir()
	boot := func() *machine { return newMachine(root, nil, logrus.New()) }
	keep := func(failure *v1alpha1.WatchdogFailure) {
		m := boot()
		m.KeepFailure(failure)
		m.writing.Wait()
	}
	failure := &v1alpha1.WatchdogFailure{Lease: "key", At: metav1.NewTime(time.Unix(1e9, 0))}
	keep(failure)
	if got := boot().KeptFailure(); got == nil || got.Lease != failure.Lease || !got.At.Equal(&failure.At) {
		t.Errorf("got %+v", got)
	}
	if err := os.Truncate(boot().file, 0); err != nil {
		t.Fatal(err)
	}
	if got := boot().KeptFailure(); got == nil || got.Lease == "" || got.At.IsZero() {
		t.Errorf("a write that was cut short gives %+v", got)
	}
	keep(nil)
	if got := boot().KeptFailure(); got != nil {
		t.Errorf("one that was dropped gives %+v", got)
	}
}
