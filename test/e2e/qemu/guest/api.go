//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const poll = 50 * time.Millisecond

// apiServer serves as much as an agent asks for: its checks at the start, and one NodeWatchdog.
type apiServer struct {
	kubeconfig string

	mu      sync.Mutex
	object  v1alpha1.NodeWatchdog
	version int
}

func serveAPI() *apiServer {
	api := &apiServer{kubeconfig: "/kubeconfig"}
	api.edit(func(w *v1alpha1.NodeWatchdog) {
		w.APIVersion, w.Kind, w.Name = v1alpha1.GroupVersion.String(), "NodeWatchdog", nodeName
	})
	group, mux := "/apis/"+v1alpha1.GroupVersion.String(), http.NewServeMux()
	watchdogs := group + "/" + v1alpha1.WatchdogsResource
	handle := func(pattern string, handler http.HandlerFunc) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			handler(w, r)
		})
	}
	handle("GET "+group, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"resources": [{"name": %q}, {"name": %q}, {"name": %q}]}`,
			v1alpha1.SettingsResource, v1alpha1.NodeFailoversResource, v1alpha1.RequestsResource)
	})
	handle("POST /apis/authorization.k8s.io/v1/selfsubjectaccessreviews", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview", "status":{"allowed":true}}`)
	})
	handle("GET "+watchdogs, api.listOrWatch)
	handle("GET "+watchdogs+"/"+nodeName, func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(api.get()) })
	handle("PUT "+watchdogs+"/"+nodeName+"/status", api.putStatus)
	const config = `{"apiVersion": "v1", "kind": "Config", "current-context": "c",
		"clusters": [{"name": "c", "cluster": {"server": %q}}], "contexts": [{"name": "c", "context": {"cluster": "c"}}]}`
	must(os.WriteFile(api.kubeconfig, fmt.Appendf(nil, config, httptest.NewServer(mux).URL), 0o600))
	return api
}

func (api *apiServer) get() *v1alpha1.NodeWatchdog {
	api.mu.Lock()
	defer api.mu.Unlock()
	return api.object.DeepCopy()
}

func (api *apiServer) edit(change func(*v1alpha1.NodeWatchdog)) {
	api.mu.Lock()
	defer api.mu.Unlock()
	change(&api.object)
	api.version++
	api.object.ResourceVersion = strconv.Itoa(api.version)
}

func (api *apiServer) await(holds func(v1alpha1.NodeWatchdogStatus) bool) v1alpha1.NodeWatchdogStatus {
	for ; ; time.Sleep(poll) {
		if status := api.get().Status; holds(status) {
			return status
		}
	}
}

func (api *apiServer) putStatus(w http.ResponseWriter, r *http.Request) {
	var sent v1alpha1.NodeWatchdog
	must(json.NewDecoder(r.Body).Decode(&sent))
	api.edit(func(stored *v1alpha1.NodeWatchdog) {
		if stored.ResourceVersion == sent.ResourceVersion {
			stored.Status = sent.Status
		} else {
			w.WriteHeader(http.StatusConflict)
		}
	})
	_ = json.NewEncoder(w).Encode(api.get())
}

// listOrWatch ignores selectors, and has the client fall back from a streamed list to a plain one.
func (api *apiServer) listOrWatch(w http.ResponseWriter, r *http.Request) {
	switch query := r.URL.Query(); {
	case query.Has("sendInitialEvents"):
		w.WriteHeader(http.StatusBadRequest)
	case !query.Has("watch"):
		list := v1alpha1.NodeWatchdogList{Items: []v1alpha1.NodeWatchdog{*api.get()}}
		list.APIVersion, list.Kind, list.ResourceVersion = v1alpha1.GroupVersion.String(), "NodeWatchdogList", list.Items[0].ResourceVersion
		_ = json.NewEncoder(w).Encode(list)
	default:
		for sent := query.Get("resourceVersion"); r.Context().Err() == nil; time.Sleep(poll) {
			if object := api.get(); object.ResourceVersion != sent {
				sent = object.ResourceVersion
				_ = json.NewEncoder(w).Encode(map[string]any{"type": "MODIFIED", "object": object})
			}
			_ = http.NewResponseController(w).Flush()
		}
	}
}
