package datastore

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/datastore/snapshot"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

var recordResource = cache.Resource[*v1alpha1.NodeFailover, v1alpha1.NodeFailover]{
	Name: v1alpha1.NodeFailoversResource, Essential: true,
	Example: &v1alpha1.NodeFailover{},
	Trim: func(record *v1alpha1.NodeFailover) *v1alpha1.NodeFailover {
		record.ManagedFields = nil
		if !record.Open() {
			// Of a finished record, decisions read only the name, when it expires, and its power fences.
			record.Status = v1alpha1.NodeFailoverStatus{FinishedAt: record.Status.FinishedAt, PowerFences: record.Status.PowerFences}
		}
		return record
	},
	Same: func(a, b *v1alpha1.NodeFailover) bool { return a.ResourceVersion == b.ResourceVersion },
	Indexes: []cache.Index[v1alpha1.NodeFailover]{
		snapshot.RecordsByNode, snapshot.OpenRecordsByNode, snapshot.RecordsByLink,
	},
}

// LiveRecords returns a node's NodeFailovers, oldest first.
func (c *Client) LiveRecords(ctx context.Context, node string) ([]*v1alpha1.NodeFailover, error) {
	list, err := c.failovers.List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", node).String()})
	if err != nil {
		return nil, Wrap(err, "listing the NodeFailovers of node", node)
	}
	return snapshot.OldestFirst(pointers(list.Items)), nil
}

// SaveRecordSpec creates a record that has no resourceVersion, and otherwise updates that version.
func (c *Client) SaveRecordSpec(ctx context.Context, record *v1alpha1.NodeFailover) (*v1alpha1.NodeFailover, error) {
	if record.ResourceVersion == "" {
		created, err := c.failovers.Create(ctx, record, metav1.CreateOptions{})
		return created, Wrap(err, "creating NodeFailover", record.Name)
	}
	updated, err := c.failovers.Update(ctx, record, metav1.UpdateOptions{})
	return updated, Wrap(err, "updating NodeFailover", record.Name)
}

// SaveRecordStatus updates the status of that version of the record.
func (c *Client) SaveRecordStatus(ctx context.Context, record *v1alpha1.NodeFailover) error {
	_, err := c.failovers.UpdateStatus(ctx, record, metav1.UpdateOptions{})
	return Wrap(err, "updating the status of NodeFailover", record.Name)
}

// DeleteRecord deletes that version of the record.
func (c *Client) DeleteRecord(ctx context.Context, record *v1alpha1.NodeFailover) error {
	return Wrap(c.failovers.Delete(ctx, record.Name, ifUnchanged(cache.MetaOf(record))), "deleting NodeFailover", record.Name)
}

// LiveAllRecords returns every NodeFailover that can be read, oldest first.
func (c *Client) LiveAllRecords(ctx context.Context) (records []*v1alpha1.NodeFailover, err error) {
	err = EachListed(ctx, c.failovers.List, func(record *v1alpha1.NodeFailover) {
		if record.Unreadable == "" {
			records = append(records, record)
		}
	})
	return snapshot.OldestFirst(records), Wrap(err, "listing", "the NodeFailovers")
}
