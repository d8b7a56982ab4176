package bmc_test

import (
	"strings"
	"testing"

	"github.com/unmoor-io/unmoor/internal/bmc"
)

var spellings = map[string][]string{
	"redfish://bmc.example/redfish/v1/Systems/System.Embedded.1": {
		" IDRAC-Redfish+HTTPS://BMC.Example:443/redfish/v1/Systems/System.Embedded.1/\n",
		"idrac-virtualmedia://bmc.example./redfish/v1/Systems//System.Embedded.1",
	},
	"redfish://10.0.0.5": {
		"redfish+https://10.0.0.5/", "ilo5-redfish://10.0.0.5/redfish/v1/", "ilo5-virtualmedia://10.0.0.5:0443",
		"redfish-virtualmedia://10.0.0.5/redfish/v1/Systems", "redfish-uefihttp://[::ffff:10.0.0.5]",
	},
	"redfish://10.0.0.5:80":         nil,
	"redfish://10.0.0.5/a%20b":      {"redfish://10.0.0.5/a b"},
	"redfish+http://10.0.0.5":       {"redfish-virtualmedia+http://10.0.0.5:80"},
	"redfish://[fd00::5]:8443":      {"redfish://[FD00:0:0::5]:8443"},
	"ipmi://10.0.0.5":               {"10.0.0.5", "10.0.0.5:623", "IPMI://10.0.0.5:623/", "ipmi://10.0.0.5?privilegelevel=OPERATOR"},
	"ipmi://bmc-1:6230":             {"BMC-1:6230"},
	"ipmi://[fd00::623]":            {"fd00::623", "[fd00::623]", "[fd00::623]:623"},
	"proxmox://pve.example/101":     {"Proxmox://PVE.example:8006/101/"},
	"proxmox://pve.example:443/101": nil,
	"vsphere://vcenter/vm-42":       {"vSphere://vCenter:443/VM-42/"},
	"aws://eu-west-1/i-0abc":        {"AWS://EU-West-1/i-0ABC"},
	"aws://us-gov-east-1/i-0abc":    nil,
}

func TestSpellingsOfOneAddressAreEqual(t *testing.T) {
	for want, others := range spellings {
		for _, text := range append(others, want) {
			if got := address(t, text).String(); got != want {
				t.Errorf("%q reads as %q, want %q", text, got, want)
			}
		}
	}
}

func TestBadAddressesAreRefusedWithoutAnEcho(t *testing.T) {
	for text, words := range map[string]string{
		" ":                                 "empty",
		"redfish://root:marker@bmc.example": "Secret",
		"redfish://root:1/marker@bmc":       "Secret",
		"root:marker@bmc.example":           "Secret",
		"root:marker":                       "form",
		"redfish://bmc?password=marker":     "query",
		"redfish://bmc#marker":              "fragment",
		"marker://bmc":                      "not known",
		"ipmi+http://bmc":                   "not known",
		"https://bmc/redfish/v1/Systems/1":  "Write redfish://",
		"redfish://":                        "host",
		"redfish://10.0.0.256":              "host",
		"redfish://bmc:0":                   "port",
		"redfish://bmc:65536":               "port",
		"bmc/redfish/v1/Systems/1":          "no path",
		"proxmox://pve/marker":              "VM's ID",
		"proxmox://pve":                     "VM's ID",
		"vsphere://vcenter/marker":          "VM's ID",
		"vsphere://vcenter/sdk":             "VM's ID",
		"aws://eu-west-1":                   "instance's ID",
		"aws://eu-west-1a/i-0abc":           "region",
		"aws://eu-west-1:443/i-0abc":        "region",
		"proxmox://pve/99":                  "VM's ID",
	} {
		t.Run(text, func(t *testing.T) {
			_, err := bmc.ParseAddress(text)
			wantFailure(t, err, bmc.InvalidAddress, words)
			if strings.Contains(err.Error(), "marker") {
				t.Errorf("%q echoes the address", err)
			}
		})
	}
}

func TestAnEndpointNamesNoMachine(t *testing.T) {
	for text, want := range map[string]string{
		"proxmox://pve:8006/api2/json/": "proxmox://pve", "vsphere://vcenter/sdk": "vsphere://vcenter", " aws://eu-west-1/ ": "aws://eu-west-1",
		"redfish://bmc/redfish/v1/Systems/1": "redfish://bmc/redfish/v1/Systems/1",
	} {
		if got, err := bmc.ParseEndpoint(text); err != nil || got.String() != want {
			t.Errorf("%q reads as %q, with the error %v", text, got, err)
		}
	}
	_, err := bmc.ParseEndpoint("proxmox://pve/101")
	wantFailure(t, err, bmc.InvalidAddress, "no path")
}

func TestTheZeroAddressCannotBeOpened(t *testing.T) {
	_, err := bmc.Open(t.Context(), bmc.Config{})
	wantFailure(t, err, bmc.InvalidAddress, "empty")
}

func FuzzParseAddress(f *testing.F) {
	for text := range spellings {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		first, err := bmc.ParseAddress(text)
		if err != nil {
			wantFailure(t, err, bmc.InvalidAddress, "address")
		} else if again := address(t, first.String()); again.String() != first.String() {
			t.Errorf("%q reads back as %q", first, again)
		}
	})
}
