package admission_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/unmoor-io/unmoor/controller/selection/admission"
)

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestWhatWouldRefuseAPodThatRunsAlready(t *testing.T) {
	const (
		asksForCPU = `{containers: [{name: app, resources: {requests: {cpu: 2}}}], priorityClassName: high}`
		overCPU    = `status: {hard: {requests.cpu: 1}, used: {requests.cpu: 2}}`
		enforce    = "pod-security.kubernetes.io/enforce"
	)
	ofClass := func(operator, class string) string {
		return `{spec: {scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: ` + operator + `,
values: [` + class + `]}]}}, ` + overCPU + `}`
	}
	withRatio := func(rest string) string { return `{type: Container, maxLimitRequestRatio: {cpu: 2}, ` + rest + `}` }
	for name, c := range map[string]struct{ pod, labels, limit, quota, want string }{
		"nothing":                      {},
		"a quota that is exceeded":     {quota: `{` + overCPU + `}`, want: "exceeded for requests.cpu"},
		"one that is only full":        {quota: `{status: {hard: {cpu: 2, pods: 1}, used: {cpu: 2, pods: 1}}}`},
		"one for other things":         {quota: `{status: {hard: {requests.storage: 0}, used: {requests.storage: 1}}}`},
		"one for its priority":         {quota: ofClass("In", "high"), want: "exceeded"},
		"one for another priority":     {quota: ofClass("In", "low")},
		"one for all other priorities": {quota: ofClass("NotIn", "high")},
		"one for pods with a deadline": {quota: `{spec: {scopes: [Terminating]}, ` + overCPU + `}`},
		"one that needs a limit":       {quota: `{status: {hard: {limits.cpu: 9}}}`, want: "state its limits.cpu"},
		"and a default that gives it":  {quota: `{status: {hard: {limits.cpu: 9}}}`, limit: `{type: Container, default: {cpu: 3}}`},

		"a default below its request": {limit: `{type: Container, default: {cpu: 1}}`, want: "cpu is outside"},
		"a minimum":                   {limit: `{type: Container, min: {cpu: 3}}`, want: "cpu is outside"},
		"a maximum, with no limit":    {limit: `{type: Pod, max: {cpu: 3}}`, want: "cpu is outside"},
		"a ratio":                     {limit: withRatio(`default: {cpu: 5}`), want: "cpu is outside"},
		"a range that it is in":       {limit: withRatio(`min: {cpu: 1}, max: {cpu: 4}, default: {cpu: 4}`)},
		"a ratio that it just meets": {
			limit: `{type: Container, maxLimitRequestRatio: {cpu: 3}}`,
			pod:   `{containers: [{name: app, resources: {requests: {cpu: 300m}, limits: {cpu: 900m}}}]}`,
		},
		"a range for claims": {limit: `{type: PersistentVolumeClaim, min: {storage: 1Gi}}`},

		"the level restricted": {labels: `{` + enforce + `: restricted}`, want: "level restricted"},
		"the level baseline":   {labels: `{` + enforce + `: baseline}`},
		"a debugger, which is not made again": {
			labels: `{` + enforce + `: baseline}`,
			pod:    `{containers: [{name: app}], ephemeralContainers: [{name: debug, securityContext: {privileged: true}}]}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			if c.pod == "" {
				c.pod = asksForCPU
			}
			pod := &corev1.Pod{Spec: parse[corev1.PodSpec](t, c.pod)}
			ranges := parse[[]corev1.LimitRange](t, `[{spec: {limits: [`+c.limit+`]}}]`)
			quotas := parse[[]corev1.ResourceQuota](t, `[`+c.quota+`]`)
			got := admission.WhyRefused(pod, parse[map[string]string](t, c.labels), ranges, quotas)
			if !strings.Contains(got, c.want) || c.want == "" && got != "" {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
