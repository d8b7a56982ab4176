package bmc

import (
	"context"
	"net/http"
	"slices"
	"strings"
)

const (
	redfishRoot    = "/redfish/v1/"
	redfishSystems = "/redfish/v1/Systems"
	// maxPages ends a list whose pages link in a circle.
	maxPages = 100
)

var (
	redfishPower = map[string]Power{"On": On, "Paused": On, "Off": Off, "PoweringOn": PoweringOn, "PoweringOff": PoweringOff}

	// firmwareStages lacks SystemHardwareInitializationComplete, which is the last that many devices hear of a boot.
	firmwareStages = []string{
		"PrimaryProcessorInitializationStarted", "BusInitializationStarted", "MemoryInitializationStarted",
		"SecondaryProcessorInitializationStarted", "PCIResourceConfigStarted", "SetupEntered",
	}

	// bridgeMakers are what sushy-tools, KubeVirtBMC and proxmox-redfish give as a system's manufacturer.
	bridgeMakers = []string{"Sushy Emulator", "KubeVirt", "Proxmox"}
	errBridge    = Fail(VirtualMachineBridge, "The device is a bridge to virtual machines. Its Off is no proof, since a VM that "+
		"is saved or paused can resume. Use proxmox:// or vsphere:// where you can, and otherwise a watchdog.")
)

// sushyServiceID gives sushy-tools away when it is set to name no manufacturer.
const sushyServiceID = "RedvirtService"

type serviceRoot struct {
	ID             string
	AccountService redfishLink
	Links          struct{ Sessions redfishLink }
}

// computerSystem has only what a fence needs, since devices stray from the schema in much of the rest.
type computerSystem struct {
	Type                                       string `json:"@odata.type"`
	UUID, PowerState, Manufacturer, SystemType string
	BootProgress                               struct{ LastState string }
	Actions                                    struct {
		Reset resetAction `json:"#ComputerSystem.Reset"`
	}
}

type resetAction struct {
	Target string
	Types  []string `json:"ResetType@Redfish.AllowableValues"`
	Info   string   `json:"@Redfish.ActionInfo"`
}

type redfishSession struct {
	*redfishClient
	root serviceRoot
	path string
	// last is the system as Read has just found it, or nil.
	last *computerSystem
}

func openRedfish(ctx context.Context, c Config) (Session, error) {
	w, err := newWeb(c)
	if err != nil {
		return nil, err
	}
	client := &redfishClient{web: w, logins: loginsOf(c), username: c.Username, password: c.Password}
	s := &redfishSession{redfishClient: client, path: c.Address.system}
	if err = s.readRoot(ctx); err == nil && s.path == "" {
		s.path, err = s.choose(ctx, c.UUIDs)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// readRoot asks without the password first. Most roots are open to all, so a success with it would not show that it is right.
func (s *redfishSession) readRoot(ctx context.Context) error {
	r, err := s.send(ctx, http.MethodGet, redfishRoot, nil, nil)
	switch {
	case err == nil:
		err = Explain(ctx, decodeRedfish(r.body, &s.root))
	case CauseOf(err) == Unauthorized:
		err = s.get(ctx, redfishRoot, &s.root)
	default:
		err = s.withMessageID(err, r)
	}
	s.sessions = s.root.Links.Sessions.Path
	return err
}

// choose returns the path of the device's only system, or of the only one with such a UUID.
func (s *redfishSession) choose(ctx context.Context, uuids []string) (string, error) {
	paths, err := members(ctx, s.get, redfishSystems)
	switch {
	case err != nil:
		return "", err
	case len(paths) == 0:
		return "", Fail(MachineNotFound, "The device lists no system.")
	case len(paths) == 1:
		return paths[0], nil
	}
	var matches []string
	for _, path := range paths {
		var system computerSystem
		err := s.logins.retrying(ctx, func() error {
			// An account may be confined to its own system.
			if err := s.getOnce(ctx, path, &system); httpStatus(err) != http.StatusForbidden {
				return err
			}
			return nil
		})
		if err != nil {
			return "", err
		}
		if isAmong(system.UUID, uuids) {
			matches = append(matches, path)
		}
	}
	if len(matches) != 1 {
		return "", Fail(SeveralSystems, "The device lists %d systems, and the node's UUID does not single out one that the account "+
			"may read. Add the system's path to the address.", len(paths))
	}
	return matches[0], nil
}

// members returns the paths in a collection.
func members(ctx context.Context, get func(context.Context, string, any) error, collection string) (paths []string, _ error) {
	for range maxPages {
		var page struct {
			Members []redfishLink
			Next    string `json:"Members@odata.nextLink"`
		}
		if err := get(ctx, collection, &page); err != nil {
			return nil, err
		}
		for _, member := range page.Members {
			paths = append(paths, member.Path)
		}
		if collection = page.Next; collection == "" {
			return paths, nil
		}
	}
	return nil, Fail(DeviceError, "The device's list does not end.")
}

func (s *redfishSession) system(ctx context.Context) (*computerSystem, error) {
	var system computerSystem
	switch err := s.get(ctx, s.path, &system); {
	case err != nil:
		return nil, err
	// A chassis or a manager has a UUID and a power state too, but they are not the machine's.
	case !strings.HasPrefix(system.Type, "#ComputerSystem."):
		return nil, Fail(MachineNotFound, "The address's path is not that of a system. Those are below %s.", redfishSystems)
	case system.SystemType == "Virtual", slices.Contains(bridgeMakers, system.Manufacturer), s.root.ID == sushyServiceID:
		return nil, errBridge
	default:
		return &system, nil
	}
}

func (s *redfishSession) Read(ctx context.Context) (Reading, error) {
	system, err := s.system(ctx)
	if s.last = system; err != nil {
		return Reading{Power: Unknown}, err
	}
	reading := Reading{UUID: CleanUUID(system.UUID), Power: Unknown}
	if power, known := redfishPower[system.PowerState]; known {
		reading.Power = power
	}
	powered := reading.Power == On || reading.Power == PoweringOn
	if stage := system.BootProgress.LastState; powered && slices.Contains(firmwareStages, stage) {
		reading.BootStage = stage
	}
	return reading, nil
}

func (s *redfishSession) PowerOff(ctx context.Context) error {
	action, err := s.takeAction(ctx)
	if err != nil {
		return err
	}
	// There is no second choice, so the action's own page could only delay the command.
	return s.reset(ctx, action, "ForceOff")
}

func (s *redfishSession) PowerOn(ctx context.Context) error {
	action, err := s.takeAction(ctx)
	if err != nil {
		return err
	}
	return s.reset(ctx, s.withInfo(ctx, action), "On", "ForceOn")
}

// takeAction uses the last reading: the caller has just checked that the command is still wanted, and another request
// would make that old. But some devices allow different types in each state, so a reading serves only one command.
func (s *redfishSession) takeAction(ctx context.Context) (_ resetAction, err error) {
	system := s.last
	if s.last = nil; system == nil {
		if system, err = s.system(ctx); err != nil {
			return resetAction{}, err
		}
	}
	return system.Actions.Reset, nil
}

// withInfo fills in the types of an action that lists them on a page of its own, if that can be read.
func (s *redfishSession) withInfo(ctx context.Context, action resetAction) resetAction {
	var info struct {
		Parameters []struct {
			Name            string
			AllowableValues []string
		}
	}
	if len(action.Types) > 0 || action.Info == "" || s.getOnce(ctx, action.Info, &info) != nil {
		return action
	}
	for _, parameter := range info.Parameters {
		if parameter.Name == "ResetType" {
			action.Types = parameter.AllowableValues
		}
	}
	return action
}

// allows gives an action that lists no types the benefit of the doubt.
func (a resetAction) allows(resetType string) bool {
	return a.Target != "" && (len(a.Types) == 0 || slices.Contains(a.Types, resetType))
}

// reset sends the first of the choices that the action allows.
func (s *redfishSession) reset(ctx context.Context, action resetAction, choices ...string) error {
	i := slices.IndexFunc(choices, action.allows)
	if i < 0 {
		return Fail(DeviceError, "The device does not allow the reset type %s.", choices[0])
	}
	_, err := s.request(ctx, http.MethodPost, action.Target, map[string]string{"ResetType": choices[i]})
	return s.logins.note(err)
}
