package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/cluster/process"
)

// readyLine is what the manager logs once its caches are filled. The baseline prints it too.
const readyLine = "Watching the cluster"

// subject is a program under measurement.
type subject struct {
	*process.Process
	logPath              string
	readyAfter, readyCPU time.Duration
}

func startSubject(ctx context.Context, logPath string, cmd *exec.Cmd) (*subject, error) {
	began := time.Now()
	running, err := process.Start(cmd, logPath)
	if err != nil {
		return nil, err
	}
	s := &subject{Process: running, logPath: logPath}
	if err := s.awaitLog(ctx, readyLine); err != nil {
		s.Kill()
		return nil, err
	}
	s.readyAfter = time.Since(began)
	s.readyCPU, err = s.cpuTime()
	return s, err
}

func (s *subject) awaitLog(ctx context.Context, text string) error {
	return await.Eventually(ctx, patience, "the line "+text, func(context.Context) error {
		if s.logged(text) == 0 {
			return fmt.Errorf("its log ends with: %s", s.LogTail())
		}
		return nil
	})
}

func (s *subject) logged(text string) int {
	log, _ := os.ReadFile(s.logPath)
	return strings.Count(string(log), text)
}

// peakMiB is the most that has ever been resident.
func (s *subject) peakMiB() (int, error) { return s.memoryMiB("VmHWM") }

// memoryMiB reads one line of the process's status.
func (s *subject) memoryMiB(field string) (int, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.PID()))
	match := regexp.MustCompile(field + `:\s+(\d+) kB`).FindSubmatch(status)
	if match == nil {
		return 0, fmt.Errorf("reading %s, which needs Linux and a program that still runs: %w", field, err)
	}
	kibibytes, err := strconv.Atoi(string(match[1]))
	return kibibytes >> 10, err
}

func (s *subject) cpuTime() (time.Duration, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", s.PID()))
	if err != nil {
		return 0, err
	}
	// Fields 14 and 15 are the user and the system time, in hundredths of a second.
	var user, system time.Duration
	_, err = fmt.Sscan(strings.Join(strings.Fields(string(stat))[13:15], " "), &user, &system)
	return (user + system) * 10 * time.Millisecond, err
}

// runBaseline watches what the manager watches, with plain informers over protobuf.
func runBaseline(ctx context.Context, kubeconfig string) error {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	config.ContentType, config.QPS, config.DisableCompression = runtime.ContentTypeProtobuf, -1, true
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	factory := informers.NewSharedInformerFactory(client, 0)
	core, storage := factory.Core().V1(), factory.Storage().V1()
	core.Nodes().Informer()
	core.Pods().Informer()
	core.PersistentVolumes().Informer()
	core.PersistentVolumeClaims().Informer()
	storage.VolumeAttachments().Informer()
	storage.CSIDrivers().Informer()
	factory.Coordination().V1().Leases().Informer()
	factory.Apps().V1().ReplicaSets().Informer()
	factory.Batch().V1().Jobs().Informer()
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	fmt.Println(readyLine)
	<-ctx.Done()
	return nil
}
