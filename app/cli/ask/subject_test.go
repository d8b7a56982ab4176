package ask

import (
	"testing"

	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

func TestAKindIsMatchedAsKubectlTakesIt(t *testing.T) {
	owner := &v1alpha1.Owner{Group: "example.io", Kind: "Proxy"}
	for kind, want := range map[Kind]bool{
		"proxy": true, "proxies": true, "proxies.example.io": true, "proxies.other.io": false, "prox": false,
	} {
		if got := kind.matches(owner); got != want {
			t.Errorf("%s: got %t, want %t", kind, got, want)
		}
	}
}
