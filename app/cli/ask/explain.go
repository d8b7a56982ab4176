package ask

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// Explain returns the report that fits the subject's kind.
func (r Reader) Explain(ctx context.Context, subject Subject) (report.Report, error) {
	switch subject.Kind {
	case Pod:
		return r.explainPod(ctx, cluster.PodName{Namespace: subject.Namespace, Name: subject.Name})
	case Node:
		c, err := r.ForNode(ctx, subject.Name)
		if err != nil {
			return nil, err
		}
		return report.NewNodeExplanation(c, subject.Name)
	default:
		return r.explainWorkload(ctx, subject)
	}
}

func (r Reader) explainPod(ctx context.Context, name cluster.PodName) (report.Report, error) {
	c, err := r.ForPod(ctx, name)
	if err != nil {
		return nil, err
	}
	e, err := report.NewExplanation(c, name)
	if err != nil {
		return nil, err
	}
	err = r.addStall(ctx, &e)
	return e, err
}

func (r Reader) explainWorkload(ctx context.Context, subject Subject) (report.Report, error) {
	isSubject := func(o *v1alpha1.Owner) bool { return o.Name == subject.Name && subject.Kind.matches(o) }
	var owner *v1alpha1.Owner
	var pods []cluster.PodName
	c, err := r.read(ctx, func() datastore.Question {
		owner, pods = r.CachedMembers(subject.Namespace, isSubject)
		q := r.aboutPods(pods...)
		q.Namespaces = []string{subject.Namespace}
		return q
	})
	if err != nil {
		return nil, err
	}
	if owner == nil {
		return nil, fmt.Errorf("no pod in namespace %s belongs to a %s named %q; "+
			"name another namespace with --namespace, or see: kubectl -n %[1]s get %[2]s", subject.Namespace, subject.Kind, subject.Name)
	}
	const parallelReads = 32
	w := report.NewWorkloadExplanation(c, owner, pods)
	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	for i := range w.Pods {
		reads.Go(func() error { return r.addStall(ctx, &w.Pods[i]) })
	}
	err = reads.Wait()
	return w, err
}

func (r Reader) addStall(ctx context.Context, e *report.Explanation) error {
	name, starting := e.Starting()
	if !starting {
		return nil
	}
	stall, err := r.LiveStall(ctx, name)
	e.AddStall(stall)
	return err
}

// HasPod reports whether there is such a pod, or an open outage has one.
func (r Reader) HasPod(ctx context.Context, name cluster.PodName) (bool, error) {
	err := r.Read(ctx, func() datastore.Question { return datastore.Question{Pods: []cluster.PodName{name}} })
	_, found := r.CachedWorkload(name)
	for _, record := range r.CachedOpenRecords() {
		for _, entry := range record.Status.Pods {
			samePod := entry.Namespace == name.Namespace && entry.Name == name.Name
			found = found || samePod
		}
	}
	return found, err
}
