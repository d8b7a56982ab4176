package datastore

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/unmoor-io/unmoor/types"
)

func TestKeysThatShareABucketFindOnlyTheirOwnObjects(t *testing.T) {
	claims := newWatched(&Caches{}, source[*corev1.PersistentVolumeClaimList](nil), claimResource)
	const count = 2 * buckets
	for i := range count {
		claim := &types.Claim{Meta: types.Meta{Name: fmt.Sprint("claim-", i)}, PersistentVolume: fmt.Sprint("volume-", i)}
		if err := claims.informer.GetIndexer().Add(claim); err != nil {
			t.Fatal(err)
		}
	}
	for i := range count {
		if found := claims.by(byPersistentVolume, fmt.Sprint("volume-", i)); len(found) != 1 || found[0].Name != fmt.Sprint("claim-", i) {
			t.Fatalf("volume-%d has the claims %v", i, found)
		}
	}
	if found := claims.by(byPersistentVolume, "another"); len(found) > 0 {
		t.Errorf("an unknown volume has the claims %v", found)
	}
}
