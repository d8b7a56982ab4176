package cache

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
	namespace := Intern(object.GetNamespace())
	return cluster.Meta{Namespace: namespace, Name: object.GetName(), UID: object.GetUID(), ResourceVersion: object.GetResourceVersion()}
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
