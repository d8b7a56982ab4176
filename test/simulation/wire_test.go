package simulation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	k8stypes "k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// wire is the transport under a real datastore.Client, and opens no connection. Each write
// goes through it, so the model enforces the preconditions that the real request carries,
// and none that it lacks. The client's refusal of a late write is the real one too.
type wire struct {
	client   *datastore.Client
	sent     preconditions
	unserved bool
}

type preconditions struct {
	UID             k8stypes.UID `json:"uid"`
	ResourceVersion string       `json:"resourceVersion"`
}

func (p preconditions) metBy(meta cluster.Meta) bool {
	return (p.UID == "" || p.UID == meta.UID) && (p.ResourceVersion == "" || p.ResourceVersion == meta.ResourceVersion)
}

var errOnTheWire = errors.New("the request was sent")

func newWire() (*wire, error) {
	w := &wire{}
	var err error
	w.client, err = datastore.NewClient(&rest.Config{Host: "http://simulation.invalid", Transport: w}, types.DefaultNamespace)
	return w, err
}

// send returns an error if the client would not send the write.
func (w *wire) send(write func(*datastore.Client) error) (preconditions, error) {
	if err := write(w.client); !errors.Is(err, errOnTheWire) {
		return preconditions{}, err
	}
	return w.sent, nil
}

// readThroughProxy is what the real client makes of a plain 404.
func (w *wire) readThroughProxy(node string) (*v1alpha1.NodeWatchdog, error) {
	w.unserved = true
	defer func() { w.unserved = false }()
	return w.client.LiveWatchdog(context.Background(), node)
}

func (w *wire) RoundTrip(request *http.Request) (*http.Response, error) {
	if w.unserved {
		return &http.Response{StatusCode: http.StatusNotFound, Header: http.Header{"Content-Type": {"text/plain"}}, Body: http.NoBody}, nil
	}
	if request.Method == http.MethodGet {
		// A write may read its object first, for content that the model lacks.
		header := http.Header{"Content-Type": {runtime.ContentTypeJSON}}
		body := strings.NewReader(`{"metadata":{"namespace":"any","name":"any"}}`)
		return &http.Response{StatusCode: http.StatusOK, Header: header, Body: io.NopCloser(body)}, nil
	}
	defer request.Body.Close()
	body, err := io.ReadAll(request.Body)
	if err == nil {
		w.sent, err = preconditionsOf(request, body)
	}
	if err != nil {
		panic(fmt.Sprintf("cannot read the request %s %s: %v", request.Method, request.URL, err))
	}
	return nil, errOnTheWire
}

func preconditionsOf(request *http.Request, body []byte) (preconditions, error) {
	if request.Method != http.MethodDelete {
		var object struct{ Metadata preconditions }
		err := json.Unmarshal(body, &object)
		return object.Metadata, err
	}
	var options metav1.DeleteOptions
	var err error
	if request.Header.Get("Content-Type") == runtime.ContentTypeProtobuf {
		err = runtime.DecodeInto(scheme.Codecs.UniversalDeserializer(), body, &options)
	} else {
		err = json.Unmarshal(body, &options)
	}
	given := ptr.Deref(options.Preconditions, metav1.Preconditions{})
	return preconditions{ptr.Deref(given.UID, ""), ptr.Deref(given.ResourceVersion, "")}, err
}
