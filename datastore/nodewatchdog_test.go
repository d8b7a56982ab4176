package datastore_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/types"
)

func TestOnlyANotFoundThatNamesAWatchdogSaysThatItIsGone(t *testing.T) {
	const json = "application/json"
	const status = `{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"NotFound","code":404,"details":`
	for name, c := range map[string]struct {
		contentType, body string
		gone              bool
	}{
		"the API server's": {json, status + `{"name":"a","group":"unmoor.io","kind":"nodewatchdogs"}}`, true},
		"a proxy's text":   {"text/plain", "404 page not found", false},
		"a proxy's page":   {"text/html", "<html>Not Found</html>", false},
		"a proxy's JSON":   {json, `{"message":"no route"}`, false},
		"an empty one":     {json, "", false},
		"one with no name": {json, status + `{}}`, false},
		"another's":        {json, status + `{"name":"a","kind":"clusters"}}`, false},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", c.contentType)
			w.WriteHeader(http.StatusNotFound)
			_, _ = io.WriteString(w, c.body)
		}))
		t.Cleanup(server.Close)
		client, err := datastore.NewClient(&rest.Config{Host: server.URL}, types.DefaultNamespace)
		if err != nil {
			t.Fatal(err)
		}
		if w, err := client.LiveWatchdog(t.Context(), "a"); w != nil || (err == nil) != c.gone {
			t.Errorf("%s gives %v and the error %v", name, w, err)
		}
	}
}
