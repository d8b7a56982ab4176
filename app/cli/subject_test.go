package cli

import (
	"strings"
	"testing"

	"github.com/unmoor-io/unmoor/app/cli/ask"
)

func TestExplainTakesWhatKubectlDoesAndWhatReportsPrint(t *testing.T) {
	for want, all := range map[ask.Subject][]string{
		{Kind: ask.Pod, Name: "db-0"}:                    {"db-0", "pod/db-0", "pods db-0", "po/DB-0"},
		{Kind: ask.Pod, Name: "job"}:                     {"job"},
		{Kind: ask.Pod, Namespace: "shop", Name: "db-0"}: {"shop/db-0", "pod/shop/db-0", "Pod shop/db-0"},
		{Kind: ask.Node, Name: "a.example.com"}:          {"node/a.example.com", "no a.example.com", "nodes/a.example.com"},
		{Kind: "statefulset", Name: "db"}: {
			"statefulset/db", "sts/db", "sts db", "statefulset.apps/db", "statefulsets.v1.apps/db",
		},
		{Kind: "statefulset", Namespace: "shop", Name: "db"}: {"StatefulSet shop/db", "shop/sts/db"},
		{Kind: "deployment", Name: "web"}:                    {"deployment/web", "deploy web", "deployments/web"},
		{Kind: "job", Name: "x"}:                             {"job/x", "job.batch/x", "jobs x"},
		{Kind: "cluster", Name: "pg"}:                        {"cluster pg"},
		{Kind: "statefulset.apps.kruise.io", Name: "db"}:     {"statefulset.apps.kruise.io/db"},
	} {
		for _, typed := range all {
			if got, err := parseSubject(strings.Fields(typed)); got != want || err != nil {
				t.Errorf("%q is read as %+v, want %+v: %v", typed, got, want, err)
			}
		}
	}
	for _, typed := range []string{"", "sts/", "/db", "sts a b", "sts/a sts/b", "sts/a b", "a/b/c/d", "node/shop/a"} {
		if got, err := parseSubject(strings.Fields(typed)); err == nil {
			t.Errorf("%q is read as %+v", typed, got)
		}
	}
}
