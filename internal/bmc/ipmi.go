package bmc

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/bougou/go-ipmi/pkg/client"
	"github.com/bougou/go-ipmi/pkg/command/chassis"
	"github.com/bougou/go-ipmi/pkg/types"
)

// ipmiCloseTimeout leaves time to send Close Session twice.
const ipmiCloseTimeout = 1500 * time.Millisecond

type ipmiSession struct {
	client   *client.Client
	link     *ipmiLink
	expected []string
	closed   bool
}

func (s *ipmiSession) Read(ctx context.Context) (Reading, error) {
	var uuid string
	guid, err := s.client.GetSystemGUID(ctx)
	if err == nil {
		uuid = decodeGUID(guid.GUID, s.expected)
	} else if !isUnsupported(err) {
		return Reading{Power: Unknown}, explainIPMI(ctx, err)
	}
	status, err := s.client.GetChassisStatus(ctx)
	switch {
	case err != nil:
		return Reading{Power: Unknown}, explainIPMI(ctx, err)
	case status.PowerIsOn:
		return Reading{UUID: uuid, Power: On}, nil
	default:
		return Reading{UUID: uuid, Power: Off}, nil
	}
}

// Check has nothing to add to the login, which has needed the privilege that switches the power.
func (s *ipmiSession) Check(context.Context) error { return nil }

func (s *ipmiSession) PowerOff(ctx context.Context) error {
	_, err := s.client.ChassisControl(ctx, chassis.ChassisControlPowerDown)
	return explainIPMI(ctx, err)
}

func (s *ipmiSession) PowerOn(ctx context.Context) error {
	_, err := s.client.ChassisControl(ctx, chassis.ChassisControlPowerUp)
	return explainIPMI(ctx, err)
}

func (s *ipmiSession) Close() {
	// The library panics if it is closed twice.
	if s.closed {
		return
	}
	s.closed = true
	ctx, cancel := context.WithTimeout(context.Background(), ipmiCloseTimeout)
	defer cancel()
	// A cancelled call leaves a read behind, which would hold up the next request.
	_ = s.link.SetReadDeadline(time.Now())
	// A device that does not hear this frees the slot after a minute.
	_ = s.client.Close(ctx)
}

// isUnsupported reports whether the device lacks an optional command, as opposed to failing at it.
func isUnsupported(err error) bool {
	refusal, ok := types.IsResponseError(err)
	return ok && (refusal.CompletionCode() == types.CodeInvalidCommand || refusal.CompletionCode() == types.CodeRequestedDataNotPresent)
}

var errNotOperator = Fail(Unauthorized, "The account lacks the Operator privilege on the device's LAN channel.")

func explainIPMI(ctx context.Context, err error) error {
	if refusal, ok := types.IsResponseError(err); ok {
		switch code := refusal.CompletionCode(); code {
		case types.CodeOK:
			return Fail(DeviceError, "The device's answer cannot be understood.")
		case types.CodeInsufficientPrivilege:
			return errNotOperator
		default:
			return Fail(DeviceError, "The device refused the request (IPMI completion code %#02x).", uint8(code))
		}
	}
	if _, ok := errors.AsType[net.Error](err); ok || err == nil {
		return Explain(ctx, err)
	}
	// The library's error for a device that stays silent is private.
	return noAnswer(ctx)
}
