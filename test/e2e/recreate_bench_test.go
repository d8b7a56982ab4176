//go:build e2e && linux

package e2e

import (
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/types/reason"
)

// BenchmarkRecreate restarts a container that exits on SIGTERM, in a new pod each time
// because the kubelet backs off when one container restarts again soon. The baseline is the
// same container ending by itself, which leaves only the kubelet's share.
func BenchmarkRecreate(b *testing.B) {
	l := newLab(b)
	var toStop, toCompleted, baseline []time.Duration
	for b.Loop() {
		pod := l.run(b, podOf(box("a")))
		created := time.Now()
		r := l.ask(b, pod, strategy{}, justA)
		eventually(b, "the request to succeed", r.Is(reason.Recreated))
		toCompleted = append(toCompleted, time.Since(created))
		toStop = append(toStop, l.stopCall(b, pod, r.Name).Sub(created))

		server := l.run(b, podOf(box("a", "serve", "8080")))
		told := time.Now()
		l.restartByItself(b, server)
		baseline = append(baseline, time.Since(told))
	}
	for name, all := range map[string][]time.Duration{"to-stop-call": toStop, "to-completed": toCompleted, "kubelet-alone": baseline} {
		slices.Sort(all)
		b.ReportMetric(float64(all[len(all)/2].Milliseconds()), "median-ms-"+name)
		b.ReportMetric(float64(slices.Max(all).Milliseconds()), "worst-ms-"+name)
	}
	var heap float64
	for _, agent := range l.agents(b, "") {
		request := cluster.Client.CoreV1().Pods(l.namespace).ProxyGet("http", agent.Name, agentMetricsPort, "metrics", nil)
		metrics, err := request.DoRaw(b.Context())
		must(b, err)
		bytes, err := strconv.ParseFloat(find(b, `(?m)^go_memstats_heap_inuse_bytes (\S+)`, string(metrics)), 64)
		must(b, err)
		heap = max(heap, bytes)
	}
	b.ReportMetric(heap/(1<<20), "MiB-agent-heap")
	b.ReportMetric(0, "ns/op")
}

func (l *lab) agents(b *testing.B, fieldSelector string) []corev1.Pod {
	options := metav1.ListOptions{LabelSelector: "app.kubernetes.io/component=agent", FieldSelector: fieldSelector}
	pods, err := cluster.Client.CoreV1().Pods(l.namespace).List(b.Context(), options)
	must(b, err)
	return pods.Items
}

// stopCall reads the time from the agent's log. All nodes share this machine's clock.
func (l *lab) stopCall(b *testing.B, pod *corev1.Pod, request string) time.Time {
	log := l.log(b, l.agents(b, "spec.nodeName="+pod.Spec.NodeName)[0].Name, corev1.PodLogOptions{})
	at, err := time.Parse(time.RFC3339, find(b, `time="(\S+)" level=info msg="Stopping the container".* request=`+request, log))
	must(b, err)
	return at
}

func find(b *testing.B, pattern, text string) string {
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		b.Fatalf("nothing matches %s in:\n%s", pattern, text)
	}
	return match[1]
}
