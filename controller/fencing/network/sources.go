package network

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
)

// Ceph identifies a client by the source address that the first monitor to answer saw, and checks only that address against the
// blocklist. A driver reports the source address of its own connection, so the client that writes may use any other address of
// the node.

// everyClass replaces the class name in the record's FenceAddresses for an address from the Node. No class can have that name.
const everyClass = "* "

// sources returns what the Node shows, or what it showed last if it is gone.
func (f *fence) sources() cluster.Sources {
	if f.hasNode() {
		return f.Node.Sources
	}
	var noted []netip.Addr
	for _, entry := range f.Status.FenceAddresses {
		text, ofNode := strings.CutPrefix(entry, everyClass)
		if cidr, err := netip.ParsePrefix(text); ofNode && err == nil {
			noted = append(noted, cidr.Addr())
		}
	}
	var last cluster.Sources
	if f.Node == nil && len(f.FenceClients) > 0 {
		last = f.FenceClients[0].LastSources
	}
	if len(noted) == 0 || slices.Equal(noted, last.Addresses) {
		return last
	}
	return cluster.Sources{Addresses: noted}
}

func (f *fence) hasNode() bool { return f.Node != nil && !f.Health.Replaced }

// trackSources notes what the Node shows, for a new manager that finds it deleted.
func (f *fence) trackSources() {
	if len(f.FenceClasses) == 0 {
		return
	}
	sources, before := f.sources(), f.Status.FenceAddresses
	var shown []string
	for _, cidr := range sources.CIDRs() {
		shown = append(shown, everyClass+cidr.String())
	}
	f.Status.FenceAddresses = append(shown, slices.DeleteFunc(slices.Clone(before), func(entry string) bool {
		_, cidr, _ := strings.Cut(entry, " ")
		// Only an administrator's list takes back an address that the Node showed.
		withdrawn := sources.Declared && slices.Contains(before, everyClass+cidr) && !slices.Contains(shown, everyClass+cidr)
		return withdrawn || strings.HasPrefix(entry, everyClass)
	})...)
}

// unknownSource blocks if the writer could have an address that no fence of the class would list.
func (f *fence) unknownSource(class string, fences []*cluster.NetworkFence) types.Verdict {
	sources, client := f.sources(), f.client(class)
	// An address that the Node does not show is fenced only if this node's driver happened to get it too.
	fencesUnlisted := slices.ContainsFunc(fences, func(nf *cluster.NetworkFence) bool { return !sources.ShowAll(nf.CIDRs) })
	mayHaveUnlisted := client.UnlistedOn != "" && !sources.Declared && !fencesUnlisted
	var why string
	switch {
	case len(sources.Addresses) == 0:
		why = cmp.Or(sources.Unknown, "The Node was deleted before its addresses were noted")
	case mayHaveUnlisted:
		why = fmt.Sprintf("Node %s uses an address for storage that its Node does not show, and this node may too", client.UnlistedOn)
	default:
		return types.Verdict{}
	}
	verdict := f.Unproven(reason.NoFenceAddress, "%s, so a network fence could miss the writer. To go on,", why)
	if !f.hasNode() {
		return verdict
	}
	return verdict.Suggest(types.Remedy{
		Text:    "list all the addresses that only this machine has, with commas between them:",
		Command: types.NewCommand("kubectl", "annotate", "--overwrite", "node", f.NodeName, types.FenceAddressesAnnotation+"=ADDRESSES"),
	})
}

// neighbour names another node that the fence would cut off, if there is one.
func (f *fence) neighbour(nf *cluster.NetworkFence) string {
	var names []string
	for _, other := range f.client(nf.Class).Neighbours {
		names = append(names, other.Name)
	}
	// The pod range of a Node that is gone may have been given to another.
	for _, other := range f.OtherNodes {
		if slices.ContainsFunc(nf.CIDRs, other.Sources.Within) {
			names = append(names, other.Name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return slices.Min(names)
}
