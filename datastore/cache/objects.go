package cache

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/types/cluster"
)

// SameButForVersion reports whether two objects differ only in their resourceVersion.
func SameButForVersion[T any, P interface {
	*T
	ClearVersion()
}](a, b *T) bool {
	x, y := *a, *b
	P(&x).ClearVersion()
	P(&y).ClearVersion()
	return reflect.DeepEqual(x, y)
}

// MetaOf trims an object's metadata.
func MetaOf(object metav1.Object) cluster.Meta {
	// One allocation for the three wastes less to rounding, and leaves the collector less to visit.
	name, uid := object.GetName(), string(object.GetUID())
	joined := name + uid + object.GetResourceVersion()
	name, uid, version := joined[:len(name)], joined[len(name):len(name)+len(uid)], joined[len(name)+len(uid):]
	return cluster.Meta{Namespace: Intern(object.GetNamespace()), Name: name, UID: k8stypes.UID(uid), ResourceVersion: version}
}

// SortByName sorts objects by namespace and name, and returns them.
func SortByName[T interface{ Names() (string, string) }](objects []T) []T {
	slices.SortFunc(objects, func(a, b T) int {
		aNamespace, aName := a.Names()
		bNamespace, bName := b.Names()
		return cmp.Or(strings.Compare(aNamespace, bNamespace), strings.Compare(aName, bName))
	})
	return objects
}
