package agent

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/sirupsen/logrus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// stateDir is on the node's own disk.
const stateDir = "/var/lib/unmoor"

// machine implements selffence.Machine.
type machine struct {
	file   string
	kept   *v1alpha1.WatchdogFailure
	reboot func() error
	log    logrus.FieldLogger

	// mu is held by the one write that is under way. Each stores the latest failure, so their order does not matter.
	mu      sync.Mutex
	latest  atomic.Pointer[v1alpha1.WatchdogFailure]
	writing sync.WaitGroup
}

func newMachine(root string, reboot func() error, log logrus.FieldLogger) *machine {
	m := &machine{file: filepath.Join(root, stateDir, "watchdog-failure.json"), reboot: reboot, log: log}
	// Without the directory the device is not opened, and the status says why.
	_ = os.MkdirAll(filepath.Dir(m.file), 0o700)
	if data, err := os.ReadFile(m.file); err == nil {
		m.kept = &v1alpha1.WatchdogFailure{}
		if json.Unmarshal(data, m.kept) != nil || m.kept.Lease == "" || m.kept.At.IsZero() {
			// The restart cut the write short. It was a failure all the same.
			m.kept = &v1alpha1.WatchdogFailure{Lease: "unknown", At: metav1.Now().Rfc3339Copy()}
		}
	}
	return m
}

func (m *machine) KeptFailure() *v1alpha1.WatchdogFailure { return m.kept }

func (m *machine) KeepFailure(failure *v1alpha1.WatchdogFailure) {
	m.latest.Store(failure)
	m.writing.Go(func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if err := m.store(m.latest.Load()); err != nil {
			m.log.WithError(err).Error("The node's disk does not have the watchdog's state")
		}
	})
}

// store syncs only its own file and directory. To sync all would flush the pods' writes to their volumes.
func (m *machine) store(failure *v1alpha1.WatchdogFailure) error {
	if failure == nil {
		if err := os.Remove(m.file); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	data, err := json.Marshal(failure)
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(m.file, data, 0o600), syncFile(m.file), syncFile(filepath.Dir(m.file)))
}

func syncFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// Restart does not wait, so that the voters go on hearing a machine whose restart hangs.
func (m *machine) Restart() {
	go func() {
		err := errors.New("the agent was started without --reboot")
		if m.reboot != nil {
			err = m.reboot()
		}
		m.log.WithError(err).Error("The machine has outlived its reset, and was not restarted")
	}()
}
