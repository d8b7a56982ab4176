// Fetch-control-plane fills the cache of control plane programs and prints where
// they are. It runs ahead of go test, which would hide the progress of a long
// build and count it against the timeout.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/unmoor-io/unmoor/test/cluster/binaries"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	paths, err := binaries.Find(ctx, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println("Control plane:", paths[binaries.APIServer])
}
