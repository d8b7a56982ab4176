package plan_test

import (
	"fmt"
	"net/netip"
	"slices"

	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/types/cluster"
)

// This file is the part of a world that network fences act on: csi-addons and the storage systems.

var storageAddresses = []netip.Prefix{netip.MustParsePrefix("192.0.2.1/32"), netip.MustParsePrefix("2001:db8::1/128")}

// route is one way from the machine to a storage system.
type route struct {
	system string
	from   netip.Prefix
}

type storage struct {
	// volumes names the PersistentVolumes of the driver blocking. Each may be on any system.
	volumes []string
	// open is the truth about each route that the machine has.
	open map[route]bool
	// hung names the systems that never answer, and failing those that answer with an error.
	hung, failing []string
}

func (s storage) refuses(volume string) bool {
	for _, open := range s.open {
		if open {
			return false
		}
	}
	return slices.Contains(s.volumes, volume)
}

// addStorage gives the driver blocking another storage system, whose class has its name.
func (w *world) addStorage(system string) {
	w.FenceClasses = append(w.FenceClasses, &cluster.FenceClass{Meta: cluster.Meta{Name: system}, Driver: blocking})
	w.FenceClients = append(w.FenceClients, cluster.FenceClient{Class: system, LastSources: sources(storageAddresses[0])})
	for _, address := range storageAddresses {
		w.addAddress(system, address)
	}
}

func (w *world) addAddress(system string, address netip.Prefix) {
	if w.storage.open == nil {
		w.storage.open = map[route]bool{}
	}
	w.storage.open[route{system, address}] = true
	client := &w.FenceClients[slices.IndexFunc(w.FenceClients, func(c cluster.FenceClient) bool { return c.Class == system })]
	client.CIDRs = append(client.CIDRs, address)
}

func (w *world) createFence(wanted *cluster.NetworkFence) {
	if slices.ContainsFunc(w.Fences, func(f *cluster.NetworkFence) bool { return f.Name == wanted.Name }) {
		w.t.Errorf("NetworkFence %s exists already", wanted.Name)
	}
	w.uids++
	f := *wanted
	f.UID, f.CIDRs = k8stypes.UID(fmt.Sprint("fence-", w.uids)), slices.Clone(f.CIDRs)
	w.Fences = append(w.Fences, &f)
}

// deleteFence, like csi-addons, does not unfence.
func (w *world) deleteFence(gone *cluster.NetworkFence) {
	if !gone.Lifting || !gone.Done {
		w.t.Errorf("NetworkFence %s was deleted before it was lifted", gone.Name)
	}
	w.Fences = slices.DeleteFunc(w.Fences, func(f *cluster.NetworkFence) bool { return f == gone })
}

// runAddons carries out one fence, and reports whether there was any. It takes the newest
// first, so that an unfence can land after a later fence.
func (w *world) runAddons() (acted bool) {
	for _, f := range slices.Backward(w.Fences) {
		switch {
		case f.Done || slices.Contains(w.storage.hung, f.Class):
		case slices.Contains(w.storage.failing, f.Class):
			if f.Failure == "" {
				f.Failure = "no quorum"
				return true
			}
		default:
			f.Done, f.Failure = true, ""
			for _, address := range f.CIDRs {
				w.storage.open[route{f.Class, address}] = f.Lifting
			}
			if i := slices.IndexFunc(w.givenUp, w.canWrite); f.Lifting && i >= 0 {
				w.t.Errorf("lifting %s lets the old node write to volume %s again", f.Name, w.givenUp[i])
			}
			return true
		}
	}
	return false
}
