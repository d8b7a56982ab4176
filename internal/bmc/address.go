package bmc

import (
	"net"
	"net/netip"
	"net/url"
	"path"
	"regexp"
	"strconv"
	"strings"
)

// protocol is the canonical scheme of an address.
type protocol string

const (
	redfishTLS   protocol = "redfish"
	redfishPlain protocol = "redfish+http"
	ipmiLAN      protocol = "ipmi"
	proxmoxAPI   protocol = "proxmox"
)

var (
	defaultPorts = map[protocol]uint16{redfishTLS: 443, redfishPlain: 80, ipmiLAN: 623, proxmoxAPI: 8006}

	// Metal3's variants differ only in how they boot a machine.
	redfishScheme = regexp.MustCompile(`^(redfish|redfish-(virtualmedia|uefihttp)|(idrac|ilo5)-(redfish|virtualmedia))(\+https?)?$`)
	hostName      = regexp.MustCompile(`^([a-z0-9_-]{1,63}\.)*[a-z0-9_-]*[a-z_-][a-z0-9_-]*\.?$`)
	// Metal3's addresses may name an IPMI privilege. It is not needed, since the driver asks for the lesser one.
	privilegeQuery = regexp.MustCompile(`(?i)^privilegelevel=(operator|administrator)$`)
)

// Address names a device, and a machine behind it.
type Address struct {
	protocol protocol
	host     string
	port     uint16
	// system is the path of a Redfish system, or empty.
	system string
	vmID   int
}

// ParseAddress reads an address as Metal3 writes it, or proxmox://host[:port]/ID. Its errors quote no
// part of the text, which may hold a password.
func ParseAddress(text string) (Address, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return Address{}, fail(InvalidAddress, "The address is empty.")
	}
	if strings.Contains(text, "@") {
		return Address{}, fail(InvalidAddress, "The address must not hold a user or password. Put them in the Secret.")
	}
	u, err := url.Parse(withScheme(text))
	if err != nil {
		return Address{}, fail(InvalidAddress, "The address is not of the form scheme://host:port/path.")
	}
	var a Address
	if a.protocol, err = parseScheme(u.Scheme); err != nil {
		return Address{}, err
	}
	namesIPMIPrivilege := a.protocol == ipmiLAN && privilegeQuery.MatchString(u.RawQuery)
	unknownQuery := u.RawQuery != "" && !namesIPMIPrivilege
	if u.Fragment != "" || unknownQuery {
		return Address{}, fail(InvalidAddress, "The address must not have a query or a fragment.")
	}
	if a.host, err = parseHost(u); err != nil {
		return Address{}, err
	}
	a.port = defaultPorts[a.protocol]
	if u.Port() != "" {
		port, err := strconv.ParseUint(u.Port(), 10, 16)
		if err != nil || port == 0 {
			return Address{}, fail(InvalidAddress, "The address's port must be from 1 to 65535.")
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

func parseScheme(scheme string) (protocol, error) {
	switch {
	case redfishScheme.MatchString(scheme) && strings.HasSuffix(scheme, "+http"):
		return redfishPlain, nil
	case redfishScheme.MatchString(scheme):
		return redfishTLS, nil
	case scheme == string(ipmiLAN), scheme == string(proxmoxAPI):
		return protocol(scheme), nil
	case scheme == "https", scheme == "http":
		return "", fail(InvalidAddress, "The address must name the protocol. Write redfish:// or proxmox:// in place of %s://.", scheme)
	default:
		return "", fail(InvalidAddress, "The address's scheme is not known. Use redfish://, ipmi:// or proxmox://.")
	}
}

func parseHost(u *url.URL) (string, error) {
	if ip, err := netip.ParseAddr(u.Hostname()); err == nil && ip.Is6() == strings.HasPrefix(u.Host, "[") {
		return ip.Unmap().String(), nil
	}
	if name := strings.ToLower(u.Hostname()); hostName.MatchString(name) {
		return name, nil
	}
	return "", fail(InvalidAddress, "The address's host must be a name, an IPv4 address, or an IPv6 address in brackets.")
}

func (a Address) withPath(cleaned string) (Address, error) {
	switch a.protocol {
	case ipmiLAN:
		if cleaned != "/" {
			return Address{}, fail(InvalidAddress, "An IPMI address has no path. For another protocol, start with redfish:// or proxmox://.")
		}
	case proxmoxAPI:
		id, err := strconv.Atoi(cleaned[1:])
		if err != nil || id < 100 || id > 999_999_999 {
			return Address{}, fail(InvalidAddress, "A Proxmox address must end in the VM's ID, such as /101, and not in its name.")
		}
		a.vmID = id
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
	u := url.URL{Scheme: string(a.protocol), Host: a.hostWithout(defaultPorts[a.protocol])}
	if a.protocol == proxmoxAPI {
		u.Path = strconv.Itoa(a.vmID)
	}
	return u.String() + a.system
}

// hostWithout returns host:port, or only the host if the port is the given one.
func (a Address) hostWithout(impliedPort uint16) string {
	return strings.TrimSuffix(net.JoinHostPort(a.host, strconv.Itoa(int(a.port))), ":"+strconv.Itoa(int(impliedPort)))
}
