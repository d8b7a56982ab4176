package cli

import (
	"github.com/unmoor-io/unmoor/app/cli/ask"
	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/datastore/rbac"
)

const readingTheCluster = "Reading the cluster"

// reading connects, and shows progress while read takes what it needs of the cluster.
func reading[T any](k console, namespace string, mustBeInstalled bool, read func(ask.Reader) (T, error)) (none T, _ error) {
	supposed, err := k.supposed()
	if err != nil {
		return none, err
	}
	client, installed, err := k.connectToLook(namespace, mustBeInstalled)
	if err != nil {
		return none, err
	}
	defer k.err.Progress(readingTheCluster)()
	// This names all that is missing, and not just what today's question happens to need.
	if err := client.CheckPermitted(k.ctx(), rbac.ReadOnly()); err != nil {
		return none, err
	}
	excerpt := datastore.NewExcerpt(client, installed)
	excerpt.Start(k.ctx())
	return read(ask.Reader{Excerpt: excerpt, Installed: installed, Supposed: supposed})
}

func (k console) connectToLook(namespace string, mustBeInstalled bool) (_ *datastore.Client, installed bool, _ error) {
	client, err := k.connect(namespace)
	if isNotInstalled(err) && !mustBeInstalled {
		return client, false, nil
	}
	return client, err == nil, err
}

// fill reads the whole cluster into caches, which are kept current until the command ends.
func (k console) fill(store *datastore.Store, needed []rbac.Permission) error {
	defer k.err.Progress(readingTheCluster)()
	// A cache that may not be filled would be waited for without end.
	if err := store.CheckPermitted(k.ctx(), needed); err != nil {
		return err
	}
	go store.Run(k.ctx())
	return store.WaitForSync(k.ctx())
}
