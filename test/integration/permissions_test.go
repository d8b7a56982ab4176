package integration

import (
	"errors"
	"flag"
	"fmt"
	"net/http"
	"path"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	endpoints "k8s.io/apiserver/pkg/endpoints/request"

	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/types"
)

// The managers run with the installed roles, which shows that those are enough. This
// file shows that they have no verb to spare.

type use struct {
	scope          datastore.Scope
	verb, resource string
}

var (
	usesMutex sync.Mutex
	uses      = sets.New[use]()
	infos     = endpoints.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}
)

func noteUse(r *http.Request) {
	info, err := infos.NewRequestInfo(r)
	if err != nil {
		return
	}
	scopes := []datastore.Scope{datastore.ClusterWide, datastore.Scope(info.Namespace)}
	if info.Namespace == types.DefaultNamespace {
		scopes[1] = datastore.OwnNamespace
	}
	verbs := []string{info.Verb}
	if info.Verb == "watch" {
		// Where the API server can stream a cache's first content, no list is needed. Elsewhere it is.
		verbs = append(verbs, "list")
	}
	usesMutex.Lock()
	defer usesMutex.Unlock()
	for _, scope := range scopes {
		for _, verb := range verbs {
			uses.Insert(use{scope, verb, path.Join(info.Resource, info.Subresource)})
		}
	}
}

func ranEverything() bool {
	for _, name := range []string{"test.run", "test.skip", "test.list"} {
		if flag.Lookup(name).Value.String() != "" {
			return false
		}
	}
	return true
}

func checkEveryPermissionWasUsed() error {
	usesMutex.Lock()
	defer usesMutex.Unlock()
	var errs []error
	for _, p := range datastore.ManagerPermissions {
		for _, verb := range p.Verbs {
			if !uses.Has(use{p.Scope, verb, p.Resource}) {
				errs = append(errs, fmt.Errorf("the manager may %s %s (%s), but no test saw it do so", verb, p.Resource, p.Scope))
			}
		}
	}
	return errors.Join(errs...)
}
