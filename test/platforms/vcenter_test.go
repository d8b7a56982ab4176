package platforms_test

import (
	"slices"
	"testing"

	"github.com/google/uuid"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/unmoor-io/unmoor/internal/bmc"
	"github.com/unmoor-io/unmoor/test/platforms"
)

type vcenter struct {
	*platforms.VCenter
	*client
}

func newVCenter(t *testing.T) vcenter {
	simulator, err := platforms.StartVCenter(t.Context(), "127.0.0.1:0")
	must(t, err)
	t.Cleanup(simulator.Close)
	return vcenter{simulator, newClient(t, simulator.Address, simulator.CABundle)}
}

func (v vcenter) add(states ...platforms.State) (id, systemUUID string) {
	systemUUID = uuid.NewString()
	id, err := v.AddVM(v.t.Context(), systemUUID, systemUUID)
	must(v.t, err)
	for _, state := range states {
		must(v.t, v.Switch(v.t.Context(), id, state))
	}
	return id, systemUUID
}

func TestVCenterListsVMsButNoTemplateAndNoneAsOff(t *testing.T) {
	v := newVCenter(t)
	running, runningUUID := v.add()
	stopped, stoppedUUID := v.add(platforms.Stopped)
	lost, lostUUID := v.add()
	v.Set(lost, "runtime.connectionState", types.VirtualMachineConnectionStateDisconnected)
	template, _ := v.add(platforms.Stopped)
	v.Set(template, "config.template", true)
	listed, err := v.list()
	must(t, err)
	same(t, "the list", listed, map[string]bmc.Reading{
		running: {UUID: runningUUID, Power: bmc.On}, stopped: {UUID: stoppedUUID, Power: bmc.Unknown}, lost: {UUID: lostUUID, Power: bmc.Unknown},
	})
	reading, err := v.open(stopped).Read(t.Context())
	must(t, err)
	same(t, "the reading", reading, bmc.Reading{UUID: stoppedUUID, Power: bmc.Off})
}

func TestVCenterSwitchesAVM(t *testing.T) {
	v := newVCenter(t)
	id, _ := v.add()
	v.switchesOffAndOn(id, v.OnChange)
	fails(t, v.open(id).PowerOn(t.Context()), bmc.DeviceError, "InvalidPowerState")
	v.SetFaults(map[string]types.BaseMethodFault{"PowerOffVM_Task": &types.NoPermission{PrivilegeId: platforms.Password}})
	fails(t, v.open(id).PowerOff(t.Context()), bmc.Unauthorized, "privilege")
	v.pool.Close()
	same(t, "logins and logouts", []int{v.Requests()["Login"], v.Requests()["Logout"]}, []int{1, 1})
}

func TestAVMThatMayRunOnIsNotOff(t *testing.T) {
	v := newVCenter(t)
	for name, c := range map[string]struct {
		property string
		value    types.AnyType
		cause    bmc.Cause
	}{
		"suspended":           {"runtime.powerState", types.VirtualMachinePowerStateSuspended, ""},
		"suspended to memory": {"runtime.suspendedToMemory", true, ""},
		"failing over":        {"runtime.vmFailoverInProgress", true, ""},
		"fault tolerant":      {"runtime.faultToleranceState", types.VirtualMachineFaultToleranceStateRunning, ""},
		"disconnected":        {"runtime.connectionState", types.VirtualMachineConnectionStateDisconnected, bmc.Unreachable},
		"orphaned":            {"runtime.connectionState", types.VirtualMachineConnectionStateOrphaned, bmc.Unreachable},
	} {
		id, _ := v.add(platforms.Stopped)
		v.Set(id, c.property, c.value)
		if reading, err := v.open(id).Read(t.Context()); reading.Power != bmc.Unknown || bmc.CauseOf(err) != c.cause {
			t.Errorf("%s: got %s and %v; want Unknown and the cause %q", name, reading.Power, err, c.cause)
		}
	}
	deleted, _ := v.add(platforms.Stopped, platforms.Terminated)
	fails(t, v.reads(deleted, bmc.Unknown), bmc.MachineNotFound, "no such VM")
}

func TestVCenterIsAskedForManyVMsAtOnceThoughOneIsMissing(t *testing.T) {
	v := newVCenter(t)
	ids := []string{"vm-999999"}
	for range 50 {
		id, _ := v.add()
		ids = append(ids, id)
	}
	same(t, "the reads", v.readAtOnce(ids...), append([]string{"MachineNotFound"}, slices.Repeat([]string{"On"}, 50)...))
	if v.Requests()["Login"] != 1 || v.RequestCount() > 6 {
		t.Errorf("the requests were %v; want one login and a few reads", v.Requests())
	}
}

func TestAnExpiredSessionIsRenewedForAReadButNotForACommand(t *testing.T) {
	v := newVCenter(t)
	id, _ := v.add()
	must(t, v.reads(id, bmc.On))
	must(t, v.ExpireSessions(t.Context()))
	must(t, v.reads(id, bmc.On))
	must(t, v.ExpireSessions(t.Context()))
	listed, err := v.list()
	must(t, err)
	same(t, "the listed power", listed[id].Power, bmc.On)
	must(t, v.ExpireSessions(t.Context()))
	fails(t, v.open(id).PowerOff(t.Context()), bmc.DeviceError, "NotAuthenticated")
	must(t, v.reads(id, bmc.On))
	same(t, "logins", v.Requests()["Login"], 4)
}

func TestAWrongPasswordIsTriedOnce(t *testing.T) {
	v := newVCenter(t)
	id, _ := v.add()
	v.config.Password += "-wrong"
	same(t, "the reads", v.readAtOnce(slices.Repeat([]string{id}, 50)...), slices.Repeat([]string{"Unauthorized"}, 50))
	_, err := v.list()
	fails(t, err, bmc.Unauthorized, "refused the credentials")
	fails(t, v.open(id).PowerOff(t.Context()), bmc.Unauthorized, "refused the credentials")
	same(t, "logins", v.Requests()["Login"], 1)
	v.config.Password = platforms.Password
	must(t, v.reads(id, bmc.On))
}

func TestThePasswordGoesOnlyToATrustedVCenter(t *testing.T) {
	v := newVCenter(t)
	v.config.CABundle = nil
	_, err := v.list()
	fails(t, err, bmc.CertificateUntrusted, "not trusted")
	same(t, "requests", v.RequestCount(), 0)

	host, err := platforms.StartESXi(t.Context(), "127.0.0.1:0")
	must(t, err)
	t.Cleanup(host.Close)
	_, err = newClient(t, host.Address, host.CABundle).list()
	fails(t, err, bmc.InvalidAddress, "ESXi")
	same(t, "requests", host.Requests(), map[string]int{"RetrieveServiceContent": 1})
}
