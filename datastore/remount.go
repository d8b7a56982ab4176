package datastore

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/datastore/snapshot"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// maxRequestText is more than any time needs, and keeps other text out of the cache.
const maxRequestText = 100

var requestField = managedField(types.RemountRequestedAnnotation)

func remountRequestOf(claim *corev1.PersistentVolumeClaim) *cluster.RemountRequest {
	text, present := claim.Annotations[types.RemountRequestedAnnotation]
	if !present {
		return nil
	}
	r := &cluster.RemountRequest{Text: Truncate(types.Unquote(text), maxRequestText)}
	for _, entry := range claim.ManagedFields {
		owns := entry.Time != nil && entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), requestField)
		if owns && (r.Written.IsZero() || entry.Time.Time.Before(r.Written)) {
			r.Written = entry.Time.Time
		}
	}
	if json.Unmarshal([]byte(claim.Annotations[types.RemountAcceptedAnnotation]), &r.Receipt) != nil {
		r.Receipt = cluster.RemountReceipt{}
	}
	return r
}

// SaveRemountReceipt annotates the claim, unless it has changed since it was read.
func (c *Client) SaveRemountReceipt(ctx context.Context, claim *cluster.Claim, receipt cluster.RemountReceipt) error {
	text, err := json.Marshal(receipt)
	if err == nil {
		annotations := map[string]*string{types.RemountAcceptedAnnotation: new(string(text))}
		body := patch[annotating, none, none]{Metadata: annotating{guardFor(claim.Meta), annotations}}
		_, err = c.kube.CoreV1().PersistentVolumeClaims(claim.Namespace).
			Patch(ctx, claim.Name, k8stypes.MergePatchType, body.bytes(), metav1.PatchOptions{})
	}
	return Wrap(err, "accepting the remount request of claim", claim.Key())
}

// CachedClaimSnapshot gathers what the decision about a claim's request reads.
func (s *Store) CachedClaimSnapshot(claim cluster.ClaimName) cluster.ClaimSnapshot {
	return cluster.ClaimSnapshot{Claim: s.Claims.Get(claim.String()), Pods: cache.SortByName(s.Pods.By(snapshot.PodsByClaim, claim.String()))}
}

// LiveClaimSnapshot reads again the pods that the cache does not show running, since a
// receipt leaves those out for good. The write of the receipt tells if the claim was stale.
func (s *Store) LiveClaimSnapshot(ctx context.Context, claim cluster.ClaimName) (cluster.ClaimSnapshot, error) {
	found := s.CachedClaimSnapshot(claim)
	for i, pod := range found.Pods {
		if pod.Run != nil || pod.Deletion != nil || !pod.Live() {
			continue
		}
		live, err := s.LiveDetailedPod(ctx, cluster.PodName{Namespace: pod.Namespace, Name: pod.Name})
		if err != nil {
			return cluster.ClaimSnapshot{}, err
		}
		if live != nil && live.UID == pod.UID {
			found.Pods[i] = live.Pod
		}
	}
	return found, nil
}

// CachedRemountSnapshot gathers what the decision about remounting a pod reads, apart from its RunObservation.
func (s *Store) CachedRemountSnapshot(pod cluster.PodName) cluster.RemountSnapshot {
	return s.remountSnapshotOf(s.Pods.Get(pod.String()))
}

func (s *Store) remountSnapshotOf(pod *cluster.Pod) cluster.RemountSnapshot {
	if pod == nil || pod.Run == nil {
		return cluster.RemountSnapshot{}
	}
	found := cluster.RemountSnapshot{
		Pod: s.Resolve(pod), Node: s.Nodes.Get(pod.Node), Lease: s.CachedLease(pod.Node), OpenRecord: s.CachedOpenRecord(pod.Node) != nil,
	}
	for _, use := range pod.Claims {
		claim := s.Claims.Get(types.Key(pod.Namespace, use.Name))
		if claim == nil || !use.Mounted {
			continue
		}
		if pv := s.Volumes.Get(claim.PersistentVolume); pv != nil {
			found.Volumes = append(found.Volumes, cluster.ClaimedVolume{
				Claim:      claim,
				Volume:     s.WithClass(pv.Volume),
				Driver:     s.Drivers.Get(pv.Volume.Driver),
				Attachment: s.Attachments.Get(pv.Volume.AttachmentName(pod.Node)),
			})
		}
	}
	return found
}

// liveLastUntainted reads nodes live, since the cache may lack the taint of the remount just before.
func (s *Store) liveLastUntainted(ctx context.Context, name string) (last bool, err error) {
	for _, node := range s.Nodes.All() {
		if node.Name == name {
			continue
		}
		if node.TakesPods() {
			if node, err = s.LiveNode(ctx, node.Name); err != nil || node.TakesPods() {
				return false, err
			}
		}
		readyButMarked := node.IsReady() && node.Marked()
		last = last || readyButMarked
	}
	return last, nil
}

// LiveRemountSnapshot is CachedRemountSnapshot with the pod, its attachments and its node read
// from the API server. The order matters: the pod ran before an attachment was found
// missing, and a failover that removed one has written its record first.
func (s *Store) LiveRemountSnapshot(ctx context.Context, name cluster.PodName) (cluster.RemountSnapshot, error) {
	pod, err := s.LiveDetailedPod(ctx, name)
	if err != nil || pod == nil || pod.Run == nil {
		return cluster.RemountSnapshot{}, err
	}
	s.ReadOwners(ctx, []*cluster.Pod{pod.Pod})
	found := s.remountSnapshotOf(pod.Pod)
	for i, v := range found.Volumes {
		if attachment := v.Volume.AttachmentName(pod.Node); attachment != "" {
			if found.Volumes[i].Attachment, err = s.LiveAttachment(ctx, attachment); err != nil {
				return cluster.RemountSnapshot{}, err
			}
		}
	}
	if found.Node, err = s.LiveNode(ctx, pod.Node); err != nil {
		return cluster.RemountSnapshot{}, err
	}
	if found.LastUntainted, err = s.liveLastUntainted(ctx, pod.Node); err != nil {
		return cluster.RemountSnapshot{}, err
	}
	records, err := s.LiveRecords(ctx, pod.Node)
	found.OpenRecord = slices.ContainsFunc(records, (*v1alpha1.NodeFailover).Open)
	return found, err
}
