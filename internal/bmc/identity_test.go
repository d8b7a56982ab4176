package bmc_test

import (
	"strings"
	"testing"

	"github.com/unmoor-io/unmoor/internal/bmc"
)

func sameMachine(device, node string) bool { return bmc.UUIDIdentity(device).IsOf(node, "") }

func TestSameMachine(t *testing.T) {
	for other, want := range map[string]bool{
		machine:                                true,
		strings.ToUpper(machine) + "\n":        true,
		"44454c4c-4200-1035-8058-b4c04f4d3232": true,
		"44454c4c-0042-3510-8058-b4c04f4d3232": false,
		"4c4c4544-0042-3510-8058-b4c04f4d3233": false,
		"":                                     false,
	} {
		if sameMachine(machine, other) != want || sameMachine(other, machine) != want {
			t.Errorf("%q: want %t both ways", other, want)
		}
	}
}

func TestAUUIDThatNamesNoMachineDoesNotMatchItself(t *testing.T) {
	for _, uuid := range []string{
		"", "Not Settable",
		"00000000-0000-0000-0000-000000000000", "FFFFFFFF-FFFF-FFFF-FFFF-FFFFFFFFFFFF",
		"03000200-0400-0500-0006-000700080009", "00020003-0004-0005-0006-000700080009",
	} {
		if sameMachine(uuid, uuid) {
			t.Errorf("%q names a machine", uuid)
		}
	}
}

func TestAnInstanceIsThatOfItsProviderID(t *testing.T) {
	for providerID, want := range map[string]bool{
		"aws:///eu-west-1a/i-0a": true, "aws:////i-0a": true,
		"aws:///eu-west-1a/i-0ab": false, "gce://project/zone/i-0a": false, "": false,
	} {
		if got := (bmc.Reading{InstanceID: "i-0a"}).Identity().IsOf(machine, providerID); got != want {
			t.Errorf("%q: got %t", providerID, got)
		}
	}
}
