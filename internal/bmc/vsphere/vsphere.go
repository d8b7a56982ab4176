package vsphere

import (
	"context"
	"slices"
	"time"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/property"
	"github.com/vmware/govmomi/task"
	"github.com/vmware/govmomi/view"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"

	"github.com/unmoor-io/unmoor/internal/bmc"
)

const (
	vmKind = "VirtualMachine"
	// taskPatience is for a task that fails at once, so that its fault can be named.
	taskPatience = 5 * time.Second
	taskPoll     = 250 * time.Millisecond
)

var (
	// A list leaves out most of runtime, which is large. A read takes all of it, since an older vCenter refuses the names
	// of its newer fields.
	listedProperties = []string{"config.uuid", "config.template", "runtime.connectionState", "runtime.powerState"}
	readProperties   = []string{"config.uuid", "runtime"}
	powerPrivileges  = []string{"VirtualMachine.Interact.PowerOff", "VirtualMachine.Interact.PowerOn"}

	errNotFound = bmc.Fail(bmc.MachineNotFound, "The vCenter has no such VM, or the account may not see it.")
)

type platform struct {
	*client
	reads bmc.Batcher[mo.VirtualMachine]
}

// Open sends no request.
func Open(c bmc.Config) bmc.Platform {
	p := &platform{client: &client{config: c, turn: semaphore.NewWeighted(1)}}
	p.reads.Fetch = p.fetch
	return p
}

func (p *platform) List(ctx context.Context) (map[string]bmc.Reading, error) {
	var vms map[string]mo.VirtualMachine
	err := p.read(ctx, func(l *login) error {
		all, err := view.NewManager(l.Client).CreateContainerView(ctx, l.ServiceContent.RootFolder, []string{vmKind}, true)
		if err != nil {
			return err
		}
		contents := types.ObjectSpec{
			Obj: all.Reference(), Skip: new(true),
			SelectSet: []types.BaseSelectionSpec{&types.TraversalSpec{Type: all.Reference().Type, Path: "view"}},
		}
		vms, err = l.retrieve(ctx, []types.ObjectSpec{contents}, listedProperties)
		// A view that is left ends with the session.
		_ = all.Destroy(ctx)
		return err
	})
	machines := map[string]bmc.Reading{}
	for id, vm := range vms {
		if vm.Config != nil && !vm.Config.Template {
			running := isConnected(vm) && vm.Runtime.PowerState == types.VirtualMachinePowerStatePoweredOn
			machines[id] = bmc.Reading{UUID: bmc.CleanUUID(vm.Config.Uuid), Power: bmc.OnIf(running)}
		}
	}
	return machines, err
}

func (p *platform) fetch(ctx context.Context, ids []string) (vms map[string]mo.VirtualMachine, err error) {
	objects := make([]types.ObjectSpec, len(ids))
	for i, id := range ids {
		objects[i].Obj = reference(id)
	}
	err = p.read(ctx, func(l *login) error {
		vms, err = l.retrieve(ctx, objects, readProperties)
		return err
	})
	return vms, err
}

// retrieve leaves out a VM that is gone or cannot be read. The library's own loading would fail for all because of one.
func (l *login) retrieve(ctx context.Context, objects []types.ObjectSpec, properties []string) (map[string]mo.VirtualMachine, error) {
	answer, err := property.DefaultCollector(l.Client).RetrieveProperties(ctx, types.RetrieveProperties{SpecSet: []types.PropertyFilterSpec{{
		ObjectSet: objects, PropSet: []types.PropertySpec{{Type: vmKind, PathSet: properties}}, ReportMissingObjectsInResults: new(true),
	}}})
	if err != nil {
		return nil, err
	}
	vms := map[string]mo.VirtualMachine{}
	for _, content := range answer.Returnval {
		loaded, err := mo.ObjectContentToType(content)
		if isExpiry(err) {
			return nil, err
		}
		if vm, isVM := loaded.(mo.VirtualMachine); isVM && err == nil && len(content.PropSet) > 0 {
			vms[content.Obj.Value] = vm
		}
	}
	return vms, nil
}

func reference(id string) types.ManagedObjectReference {
	return types.ManagedObjectReference{Type: vmKind, Value: id}
}

func isConnected(vm mo.VirtualMachine) bool {
	return vm.Runtime.ConnectionState == types.VirtualMachineConnectionStateConnected
}

func (p *platform) Session(id string) bmc.Session { return machine{p, id} }

type machine struct {
	platform *platform
	id       string
}

func (m machine) Read(ctx context.Context) (bmc.Reading, error) {
	unknown := bmc.Reading{Power: bmc.Unknown}
	switch vm, found, err := m.platform.reads.Get(ctx, m.id); {
	case err != nil:
		return unknown, err
	case !found:
		return unknown, errNotFound
	case !isConnected(vm) || vm.Config == nil:
		// Its power state is then only the last that vCenter heard, or a guess of vSphere HA.
		return unknown, bmc.HostLost("The vCenter has lost contact with the VM, which may still be running. Bring its host back, or let " +
			"vSphere HA restart it. If you know that the host is off, use unmoor confirm-off.")
	default:
		return bmc.Reading{UUID: bmc.CleanUUID(vm.Config.Uuid), Power: powerOf(vm.Runtime)}, nil
	}
}

func powerOf(vm types.VirtualMachineRuntimeInfo) bmc.Power {
	// With Fault Tolerance another VM has the same memory.
	mirrored := vm.FaultToleranceState != "" && vm.FaultToleranceState != types.VirtualMachineFaultToleranceStateNotConfigured
	mayRunOn := mirrored || ptr.Deref(vm.SuspendedToMemory, false) || ptr.Deref(vm.VmFailoverInProgress, false)
	if vm.PowerState == types.VirtualMachinePowerStatePoweredOff && !mayRunOn {
		return bmc.Off
	}
	return bmc.OnIf(vm.PowerState == types.VirtualMachinePowerStatePoweredOn)
}

func (m machine) Check(ctx context.Context) error {
	var granted []bool
	err := m.platform.read(ctx, func(l *login) (err error) {
		granted, err = object.NewAuthorizationManager(l.Client).HasPrivilegeOnEntity(ctx, reference(m.id), l.key, powerPrivileges)
		return err
	})
	if err == nil && slices.Contains(granted, false) {
		return bmc.Fail(bmc.CannotPowerOff, "The account needs the privileges %s and %s on the VM. Grant them, or set powerOff: false.",
			powerPrivileges[0], powerPrivileges[1])
	}
	return nil
}

func (m machine) PowerOff(ctx context.Context) error {
	return m.command(ctx, object.VirtualMachine.PowerOff)
}
func (m machine) PowerOn(ctx context.Context) error {
	return m.command(ctx, object.VirtualMachine.PowerOn)
}

// command is not repeated after a new login, since it may no longer be wanted by then.
func (m machine) command(ctx context.Context, start func(object.VirtualMachine, context.Context) (*object.Task, error)) error {
	_, err := m.platform.try(ctx, func(l *login) error {
		started, err := start(*object.NewVirtualMachine(l.Client, reference(m.id)), ctx)
		if err != nil {
			return err
		}
		return follow(ctx, started)
	})
	return err
}

// follow fails only if it sees the task fail. A task that succeeds shows nothing, since only the VM's own state counts.
func follow(ctx context.Context, started *object.Task) error {
	var state mo.Task
	_ = wait.PollUntilContextTimeout(ctx, taskPoll, taskPatience, true, func(ctx context.Context) (ended bool, _ error) {
		err := started.Properties(ctx, started.Reference(), []string{"info"}, &state)
		return state.Info.State == types.TaskInfoStateSuccess || state.Info.State == types.TaskInfoStateError, err
	})
	if state.Info.Error != nil {
		return task.Error{LocalizedMethodFault: state.Info.Error}
	}
	return nil
}

func (machine) Close() {}
