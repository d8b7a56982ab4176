// Package bmc reads and switches the power of a machine, through its BMC or the platform that it runs on. It speaks Redfish, IPMI
// and Proxmox VE's API. The platforms that need a library have packages below it, and package pool opens any of them.
// It decides nothing: whether a machine may be switched, and what counts as proof, is up to the caller.
package bmc

import "context"

// Config says which device to reach, and how.
type Config struct {
	Address Address
	// For Proxmox, Username and Password are a token's ID and secret. For AWS they are an access key's, or empty.
	Username, Password string
	// Logins is kept by a caller that opens one session after another, and may be nil.
	Logins *Logins
	// CABundle is PEM. If it is empty, the system's roots are trusted.
	CABundle            []byte
	InsecureSkipVerify  bool
	AllowRSAKeyExchange bool
	// UUIDs are those that the machine is expected to have one of. They pick one of several systems when the address has no
	// path, and the byte order of an IPMI device's GUID. Checking a Reading against them is up to the caller.
	UUIDs []string
}

// Power is a machine's state, as its device reports it.
type Power string

// Only Off means that the machine has lost its memory. A paused or hibernated one can go on writing.
const (
	On          Power = "On"
	Off         Power = "Off"
	PoweringOn  Power = "PoweringOn"
	PoweringOff Power = "PoweringOff"
	Unknown     Power = "Unknown"
)

// Reading is what a device says of its machine.
type Reading struct {
	// UUID is empty if the device gives none or a malformed one.
	UUID string
	// InstanceID stands in for it on AWS.
	InstanceID string
	Power      Power
	// BootStage is the stage of the firmware that the device says the machine is in, or empty. A device may go on saying so for good.
	BootStage string
}

// Session is a connection to one machine's device, for one goroutine at a time. Each call returns
// when its context ends, and sends nothing after it has returned.
type Session interface {
	// Read asks the device afresh, for both identity and power.
	Read(ctx context.Context) (Reading, error)
	// Check follows a Read that has said On, and may take many requests. It fails, with CannotPowerOff,
	// only if the device shows that PowerOff would be refused.
	Check(ctx context.Context) error
	// PowerOff cuts the power, with no shutdown and no cycle. Success means only that the device
	// took the command, and an error does not mean that it had no effect.
	PowerOff(ctx context.Context) error
	PowerOn(ctx context.Context) error
	// Close frees the device's session slot and the connections, in bounded time.
	Close()
}

// Open connects to a BMC. The context bounds only this call. Wrong credentials or a missing
// machine may not show until the first Read.
func Open(ctx context.Context, c Config) (Session, error) {
	switch c.Address.protocol {
	case redfishTLS, redfishPlain:
		return openRedfish(ctx, c)
	case ipmiLAN:
		return openIPMI(ctx, c)
	default:
		return nil, Fail(InvalidAddress, "The address is empty, or is not a BMC's.")
	}
}
