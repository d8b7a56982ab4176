//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"
)

// sleep takes no notice of SIGTERM, which main catches.
func sleep(duration string) error {
	d, err := time.ParseDuration(duration)
	time.Sleep(d)
	return err
}

// serve logs each request, and ends by itself after one for /quit.
func serve(ctx context.Context, port string) error {
	ctx, quit := context.WithCancel(ctx)
	defer quit()
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Println("asked for", r.URL.Path)
		if r.URL.Path == "/quit" {
			w.Header().Set("Content-Length", "0")
			_ = http.NewResponseController(w).Flush()
			quit()
		}
	})
	server := &http.Server{Addr: ":" + port, ReadHeaderTimeout: time.Minute, Handler: handler}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// once runs until it is stopped, and crashes at every later start.
func once(ctx context.Context, marker string) error {
	if err := os.Mkdir(marker, 0o700); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}
