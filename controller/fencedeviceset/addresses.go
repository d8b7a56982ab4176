package fencedeviceset

import (
	"fmt"

	"github.com/unmoor-io/unmoor/internal/bmc"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// addresses are those of a set.
type addresses struct {
	// valid holds each once, in the set's order.
	valid   []bmc.Address
	isValid map[bmc.Address]bool
	invalid []v1alpha1.Unmatched
}

func parseAddresses(texts []string) addresses {
	all := addresses{isValid: map[bmc.Address]bool{}}
	for i, text := range texts {
		address, err := bmc.ParseEndpoint(text)
		if err != nil {
			all.invalid = append(all.invalid, unmatched(fmt.Sprintf("addresses[%d]", i), err))
			continue
		}
		// A device gets the canonical form, which must compare equal.
		if address, _ = bmc.ParseEndpoint(address.String()); !all.isValid[address] {
			all.valid, all.isValid[address] = append(all.valid, address), true
		}
	}
	return all
}

func unmatched(name string, err error) v1alpha1.Unmatched {
	return v1alpha1.Unmatched{Name: name, Reason: string(bmc.CauseOf(err)), Message: err.Error()}
}
