package datastore

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/unmoor-io/unmoor/types/cluster"
)

func TestAWriteOnAnOldReadIsNotSent(t *testing.T) {
	var received atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { received.Add(1) }))
	defer server.Close()
	client, err := NewClient(&rest.Config{Host: server.URL}, "")
	if err != nil {
		t.Fatal(err)
	}
	pod := &cluster.Pod{Meta: cluster.Meta{Namespace: "shop", Name: "db"}}

	if err := client.ForceDeletePod(StartBy(t.Context(), time.Now().Add(-time.Second)), pod); !IsStale(err) || received.Load() != 0 {
		t.Errorf("a late write gave %v, and the server got %d requests", err, received.Load())
	}
	if err := client.ForceDeletePod(StartBy(t.Context(), time.Now().Add(time.Hour)), pod); err != nil || received.Load() != 1 {
		t.Errorf("a timely write gave %v, and the server got %d requests", err, received.Load())
	}
}
