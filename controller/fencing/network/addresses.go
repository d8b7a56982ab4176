package network

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/unmoor-io/unmoor/controller/fencing/method"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
)

func classesOf(driver string, classes []*cluster.FenceClass) []*cluster.FenceClass {
	return slices.DeleteFunc(slices.Clone(classes), func(c *cluster.FenceClass) bool { return !strings.EqualFold(c.Driver, driver) })
}

// DriversWithoutClass lists the drivers of those volumes that are to be fenced by
// network, and cannot be.
func DriversWithoutClass(mounts []cluster.Mount, classes []*cluster.FenceClass, cfg settings.Settings) []string {
	var drivers []string
	for _, mount := range mounts {
		if method.For(mount, cfg.Fencing).Method == settings.NetworkFence && len(classesOf(mount.Driver, classes)) == 0 {
			drivers = types.AppendNew(drivers, mount.Driver)
		}
	}
	return drivers
}

// wantedFor returns the fences for this boot of the node, and one that is yet to be created
// for the addresses that they lack. An object is never fenced twice or given more addresses,
// because its status would not say which time it speaks of.
func (f *fence) wantedFor(class string) []*cluster.NetworkFence {
	uid, boot := f.NodeUID, f.Status.BootID
	identity := fmt.Sprintf("%s/%s/%s", uid, boot, class)
	existing := slices.DeleteFunc(slices.Clone(f.Fences), func(nf *cluster.NetworkFence) bool {
		return nf.NodeUID != uid || nf.BootID != boot || nf.Class != class
	})
	addresses := slices.Clone(f.client(class).CIDRs)
	// The Node's addresses are only added to the driver's, and never used alone: only the driver knows of a storage network.
	if len(addresses)+len(existing) > 0 {
		for _, cidr := range f.sources().CIDRs() {
			addresses = types.AppendNew(addresses, cidr)
		}
	}
	lacking := slices.DeleteFunc(addresses, func(cidr netip.Prefix) bool {
		return slices.ContainsFunc(existing, func(nf *cluster.NetworkFence) bool { return slices.Contains(nf.CIDRs, cidr) })
	})
	if len(existing) > 0 {
		if len(lacking) == 0 {
			return existing
		}
		identity += fmt.Sprint(lacking)
	}
	name := types.HashedName("unmoor-"+f.NodeName, identity)
	return append(existing, &cluster.NetworkFence{
		Meta: cluster.Meta{Name: name}, Node: f.NodeName, NodeUID: uid, BootID: boot, Class: class, CIDRs: lacking,
	})
}

func (f *fence) client(class string) cluster.FenceClient {
	if i := slices.IndexFunc(f.FenceClients, func(c cluster.FenceClient) bool { return c.Class == class }); i >= 0 {
		return f.FenceClients[i]
	}
	return cluster.FenceClient{}
}

// trackAddresses notes the addresses of a lost node, long before a fence may need
// them. csi-addons drops them with the dead node, and a new manager never knew them.
func (f *fence) trackAddresses() {
	// The node may have other addresses now. But a fence that still stands would be taken for complete without the old ones.
	outage := f.Health.NewOutage
	returnedUnfenced := outage.AfterCleanReturn && len(f.Fences) == 0
	if outage.AfterReboot || returnedUnfenced {
		f.Status.FenceAddresses = nil
	}
	f.trackSources()
	if !f.Status.NodeLost() {
		return
	}
	for _, class := range f.FenceClasses {
		for _, address := range addressesIn(f.wantedFor(class.Name)) {
			f.Status.FenceAddresses = types.AppendNew(f.Status.FenceAddresses, address)
		}
	}
}

// addressesIn lists what the fences cover, as the record stores it.
func addressesIn(fences []*cluster.NetworkFence) []string {
	var addresses []string
	for _, f := range fences {
		for _, cidr := range f.CIDRs {
			addresses = append(addresses, f.Class+" "+cidr.String())
		}
	}
	return addresses
}

// lostAddress blocks if an address that was noted is in none of a class's fences.
func (f *fence) lostAddress(class string, fences []*cluster.NetworkFence) types.Verdict {
	covered := addressesIn(fences)
	for _, address := range f.Status.FenceAddresses {
		if cidr, ofClass := strings.CutPrefix(address, class+" "); ofClass && !slices.Contains(covered, address) {
			return f.Unproven(reason.NoFenceAddress,
				"The node had the address %s, which no NetworkFence of class %s lists and no CSIAddonsNode gives any more. To go on,", cidr, class)
		}
	}
	return types.Verdict{}
}
