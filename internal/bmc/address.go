package bmc

import (
	"net"
	"net/netip"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Protocol is the canonical scheme of an address.
type Protocol string

// The protocols of BMCs, and those of platforms.
const (
	redfishTLS   Protocol = "redfish"
	redfishPlain Protocol = "redfish+http"
	ipmiLAN      Protocol = "ipmi"

	Proxmox Protocol = "proxmox"
	VSphere Protocol = "vsphere"
	AWS     Protocol = "aws"
)

var (
	defaultPorts = map[Protocol]uint16{redfishTLS: 443, redfishPlain: 80, ipmiLAN: 623, Proxmox: 8006, VSphere: 443}

	// Metal3's variants differ only in how they boot a machine.
	redfishScheme = regexp.MustCompile(`^(redfish|redfish-(virtualmedia|uefihttp)|(idrac|ilo5)-(redfish|virtualmedia))(\+https?)?$`)
	hostName      = regexp.MustCompile(`^([a-z0-9_-]{1,63}\.)*[a-z0-9_-]*[a-z_-][a-z0-9_-]*\.?$`)
	// Metal3's addresses may name an IPMI privilege. It is not needed, since the driver asks for the lesser one.
	privilegeQuery = regexp.MustCompile(`(?i)^privilegelevel=(operator|administrator)$`)
	awsRegion      = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-[0-9]+$`)
)

// platformPaths is how each platform's addresses end.
var platformPaths = map[Protocol]struct {
	// api is the platform's own path, which people copy along with its host.
	api     string
	machine *regexp.Regexp
	advice  string
}{
	Proxmox: {
		"/api2/json", regexp.MustCompile(`^[1-9][0-9]{2,8}$`), "A Proxmox address must end in the VM's ID, such as /101, and not in its name.",
	},
	VSphere: {"/sdk", regexp.MustCompile(`^vm-[0-9]+$`), "A vSphere address must end in the VM's ID, such as /vm-42, and not in its name."},
	AWS:     {"/", regexp.MustCompile(`^i-[0-9a-f]+$`), "An AWS address must end in the instance's ID, such as /i-0123456789abcdef0."},
}

// Address names a device, and a machine behind it.
type Address struct {
	protocol Protocol
	// host is the region, on AWS.
	host string
	port uint16
	// system is the path of a Redfish system, or empty.
	system string
	// machine is the ID that a platform gives it. It is empty in the address of a BMC, and of a platform's endpoint.
	machine string
}

// ParseAddress reads the address of one machine: a BMC's as Metal3 writes it, or a platform's with the machine's ID for a path.
// Its errors quote no part of the text, which may hold a password.
func ParseAddress(text string) (Address, error) {
	a, err := parse(text)
	if paths := platformPaths[a.protocol]; a.OnPlatform() && !paths.machine.MatchString(a.machine) {
		return Address{}, Fail(InvalidAddress, "%s", paths.advice)
	}
	return a, err
}

// ParseEndpoint is like ParseAddress, but a platform's address stands for all its machines.
func ParseEndpoint(text string) (Address, error) {
	a, err := parse(text)
	if a.machine != "" {
		return Address{}, Fail(InvalidAddress, "Here the address of a platform has no path, since it stands for all its machines.")
	}
	return a, err
}

func parse(text string) (Address, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return Address{}, Fail(InvalidAddress, "The address is empty.")
	}
	if strings.Contains(text, "@") {
		return Address{}, Fail(InvalidAddress, "The address must not hold a user or password. Put them in the Secret.")
	}
	u, err := url.Parse(withScheme(text))
	if err != nil {
		return Address{}, Fail(InvalidAddress, "The address is not of the form scheme://host:port/path.")
	}
	var a Address
	if a.protocol, err = parseScheme(u.Scheme); err != nil {
		return Address{}, err
	}
	namesIPMIPrivilege := a.protocol == ipmiLAN && privilegeQuery.MatchString(u.RawQuery)
	unknownQuery := u.RawQuery != "" && !namesIPMIPrivilege
	if u.Fragment != "" || unknownQuery {
		return Address{}, Fail(InvalidAddress, "The address must not have a query or a fragment.")
	}
	if a.host, err = parseHost(u); err != nil {
		return Address{}, err
	}
	if a.protocol == AWS && !awsRegion.MatchString(strings.ToLower(u.Host)) {
		return Address{}, Fail(InvalidAddress, "An AWS address must name a region, such as aws://eu-west-1, and not a zone or a host.")
	}
	a.port = defaultPorts[a.protocol]
	if u.Port() != "" {
		port, err := strconv.ParseUint(u.Port(), 10, 16)
		if err != nil || port == 0 {
			return Address{}, Fail(InvalidAddress, "The address's port must be from 1 to 65535.")
		}
		a.port = uint16(port)
	}
	return a.withPath(path.Clean("/" + u.Path))
}

// withScheme makes a bare host an IPMI address, as Metal3 does.
func withScheme(text string) string {
	if strings.Contains(text, "://") {
		return text
	}
	if ip, err := netip.ParseAddr(text); err == nil && ip.Is6() {
		text = "[" + text + "]"
	}
	return "ipmi://" + text
}

func parseScheme(scheme string) (Protocol, error) {
	switch {
	case redfishScheme.MatchString(scheme) && strings.HasSuffix(scheme, "+http"):
		return redfishPlain, nil
	case redfishScheme.MatchString(scheme):
		return redfishTLS, nil
	case slices.Contains([]Protocol{ipmiLAN, Proxmox, VSphere, AWS}, Protocol(scheme)):
		return Protocol(scheme), nil
	case scheme == "https", scheme == "http":
		return "", Fail(InvalidAddress,
			"The address must name the protocol. Write redfish://, proxmox:// or vsphere:// in place of %s://.", scheme)
	default:
		return "", Fail(InvalidAddress, "The address's scheme is not known. Use redfish://, ipmi://, proxmox://, vsphere:// or aws://.")
	}
}

func parseHost(u *url.URL) (string, error) {
	if ip, err := netip.ParseAddr(u.Hostname()); err == nil && ip.Is6() == strings.HasPrefix(u.Host, "[") {
		return ip.Unmap().String(), nil
	}
	if name := strings.ToLower(u.Hostname()); hostName.MatchString(name) {
		return name, nil
	}
	return "", Fail(InvalidAddress, "The address's host must be a name, an IPv4 address, or an IPv6 address in brackets.")
}

func (a Address) withPath(cleaned string) (Address, error) {
	switch a.protocol {
	case ipmiLAN:
		if cleaned != "/" {
			return Address{}, Fail(InvalidAddress, "An IPMI address has no path. For another protocol, start with its scheme, such as redfish://.")
		}
	case Proxmox, VSphere, AWS:
		if cleaned != platformPaths[a.protocol].api {
			a.machine = strings.ToLower(cleaned[1:])
		}
	default:
		// The paths above the systems say no more than the host does.
		if !strings.HasPrefix(redfishSystems+"/", strings.TrimSuffix(cleaned, "/")+"/") {
			a.system = (&url.URL{Path: cleaned}).EscapedPath()
		}
	}
	return a, nil
}

// String returns the canonical form, which is the same for any spelling of the address.
func (a Address) String() string {
	if a.protocol == "" {
		return ""
	}
	a.host = strings.TrimSuffix(a.host, ".")
	u := url.URL{Scheme: string(a.protocol), Host: a.Host(), Path: a.machine}
	return u.String() + a.system
}

// Protocol is empty for the zero Address.
func (a Address) Protocol() Protocol { return a.protocol }

// OnPlatform is false for a BMC.
func (a Address) OnPlatform() bool { return platformPaths[a.protocol].machine != nil }

// HasFallback reports whether the other address can be another endpoint of this one's platform. Each AWS region is its own.
func (a Address) HasFallback(other Address) bool {
	return a.OnPlatform() && a.protocol != AWS && a.protocol == other.protocol
}

// Host has a port only if that is not the protocol's own. On AWS it is the region.
func (a Address) Host() string { return a.hostWithout(defaultPorts[a.protocol]) }

// Machine returns the ID that the platform gives it.
func (a Address) Machine() string { return a.machine }

// WithMachine returns the address of another machine on the same platform, or with "" that of the endpoint.
func (a Address) WithMachine(id string) Address {
	a.machine = id
	return a
}

// hostWithout returns host:port, or only the host if the port is the given one.
func (a Address) hostWithout(impliedPort uint16) string {
	return strings.TrimSuffix(net.JoinHostPort(a.host, strconv.Itoa(int(a.port))), ":"+strconv.Itoa(int(impliedPort)))
}
