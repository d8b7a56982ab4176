package platforms

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"net/url"
	"sync/atomic"

	"github.com/vmware/govmomi/find"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/session"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// VCenter is vcsim, in this process. It starts with no VM.
type VCenter struct {
	// Address is the endpoint as a FenceDeviceSet names it. That of a VM has a slash and the VM's ID after it.
	Address  string
	CABundle []byte

	observer
	model  *simulator.Model
	server *simulator.Server
	// client calls the simulator directly, and needs no session.
	client *vim25.Client
	folder *object.Folder
	pool   *object.ResourcePool
	faults atomic.Pointer[map[string]types.BaseMethodFault]
}

// StartVCenter listens on a local address, such as 127.0.0.1:0.
func StartVCenter(ctx context.Context, listen string) (*VCenter, error) {
	model := simulator.VPX()
	model.Host, model.ClusterHost = 0, 1
	return startVCSim(ctx, model, listen)
}

// StartESXi starts a host that has no vCenter.
func StartESXi(ctx context.Context, listen string) (*VCenter, error) {
	return startVCSim(ctx, simulator.ESX(), listen)
}

func startVCSim(ctx context.Context, model *simulator.Model, listen string) (_ *VCenter, err error) {
	v := &VCenter{model: model}
	defer func() {
		if err != nil {
			model.Remove()
		}
	}()
	model.Machine = 0
	if err := model.Create(); err != nil {
		return nil, err
	}
	if v.client, err = vim25.NewClient(ctx, model.Service); err != nil {
		return nil, err
	}
	finder := find.NewFinder(v.client)
	datacenter, err := finder.DefaultDatacenter(ctx)
	if err != nil {
		return nil, err
	}
	if v.folder, err = finder.SetDatacenter(datacenter).DefaultFolder(ctx); err != nil {
		return nil, err
	}
	if v.pool, err = finder.DefaultResourcePool(ctx); err != nil {
		return nil, err
	}
	model.Map().Handler = v.intercept
	model.Map().AddHandler(powerWatch{&v.observer})
	model.Service.TLS = &tls.Config{MinVersion: tls.VersionTLS12}
	model.Service.Listen = &url.URL{Host: listen, User: url.UserPassword(Username, Password)}
	v.server = model.Service.NewServer()
	v.Address = "vsphere://" + v.server.URL.Host
	v.CABundle = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: v.server.Certificate().Raw})
	return v, nil
}

// Close stops the simulator, and removes its files.
func (v *VCenter) Close() {
	v.server.Close()
	v.model.Remove()
}

func (v *VCenter) intercept(ctx *simulator.Context, method *simulator.Method) (mo.Reference, types.BaseMethodFault) {
	// Of all sessions, only that of the direct client has no user.
	if ctx.Session != nil && ctx.Session.UserName == "" {
		return nil, nil
	}
	v.count(method.Name)
	if faults := v.faults.Load(); faults != nil {
		return nil, (*faults)[method.Name]
	}
	return nil, nil
}

// SetFaults has methods fail, by their names.
func (v *VCenter) SetFaults(faults map[string]types.BaseMethodFault) { v.faults.Store(&faults) }

// AddVM returns the ID of a new VM that is running.
func (v *VCenter) AddVM(ctx context.Context, name, uuid string) (id string, _ error) {
	creation, err := v.folder.CreateVM(ctx, types.VirtualMachineConfigSpec{
		Name: name, Uuid: uuid, GuestId: string(types.VirtualMachineGuestOsIdentifierOtherGuest),
		Files: &types.VirtualMachineFileInfo{VmPathName: "[LocalDS_0]"},
	}, v.pool, nil)
	if err != nil {
		return "", err
	}
	created, err := creation.WaitForResult(ctx)
	if err != nil {
		return "", err
	}
	vm, isReference := created.Result.(types.ManagedObjectReference)
	if !isReference {
		return "", fmt.Errorf("creating a VM gave %v", created.Result)
	}
	return vm.Value, v.Switch(ctx, vm.Value, Running)
}

// Switch acts as an administrator would. Terminated deletes a VM that is stopped.
func (v *VCenter) Switch(ctx context.Context, id string, to State) error {
	vm := object.NewVirtualMachine(v.client, vmReference(id))
	commands := map[State]func(context.Context) (*object.Task, error){
		Running: vm.PowerOn, Stopped: vm.PowerOff, Suspended: vm.Suspend, Terminated: vm.Destroy,
	}
	task, err := commands[to](ctx)
	if err != nil {
		return err
	}
	return task.Wait(ctx)
}

// Set changes a property, such as runtime.connectionState, that vcsim has no command for.
func (v *VCenter) Set(id, property string, value types.AnyType) {
	ctx := &simulator.Context{Context: context.Background(), Map: v.model.Map()}
	ctx.Map.AtomicUpdate(ctx, ctx.Map.Get(vmReference(id)), []types.PropertyChange{{Name: property, Val: value}})
}

// ExpireSessions ends every client's session.
func (v *VCenter) ExpireSessions(ctx context.Context) error {
	var sessions mo.SessionManager
	manager := session.NewManager(v.client)
	if err := object.NewCommon(v.client, manager.Reference()).Properties(ctx, manager.Reference(), nil, &sessions); err != nil {
		return err
	}
	var keys []string
	for _, s := range sessions.SessionList {
		keys = append(keys, s.Key)
	}
	return manager.TerminateSession(ctx, keys)
}

func vmReference(id string) types.ManagedObjectReference {
	return types.ManagedObjectReference{Type: "VirtualMachine", Value: id}
}

// powerWatch is told of every change in vcsim's inventory.
type powerWatch struct{ *observer }

func (powerWatch) Reference() types.ManagedObjectReference {
	return types.ManagedObjectReference{Type: "PowerWatch", Value: "power-watch"}
}

func (powerWatch) PutObject(*simulator.Context, mo.Reference)                    {}
func (powerWatch) RemoveObject(*simulator.Context, types.ManagedObjectReference) {}

func (w powerWatch) UpdateObject(_ *simulator.Context, vm mo.Reference, changes []types.PropertyChange) {
	states := map[types.VirtualMachinePowerState]State{
		types.VirtualMachinePowerStatePoweredOn:  Running,
		types.VirtualMachinePowerStatePoweredOff: Stopped,
		types.VirtualMachinePowerStateSuspended:  Suspended,
	}
	for _, change := range changes {
		if power, isPower := change.Val.(types.VirtualMachinePowerState); isPower && change.Name == "runtime.powerState" {
			w.changed(vm.Reference().Value, states[power])
		}
	}
}
