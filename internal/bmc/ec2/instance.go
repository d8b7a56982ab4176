package ec2

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/utils/ptr"

	"github.com/unmoor-io/unmoor/internal/bmc"
)

// instance is what a fence needs of EC2's description.
type instance struct {
	power              bmc.Power
	kind               types.InstanceType
	canHibernate, spot bool
}

func instanceOf(described types.Instance, outdated bool) instance {
	i := instance{
		power: bmc.Unknown, kind: described.InstanceType, spot: described.InstanceLifecycle == types.InstanceLifecycleTypeSpot,
		canHibernate: described.HibernationOptions != nil && aws.ToBool(described.HibernationOptions.Configured),
	}
	if described.State == nil || outdated {
		return i
	}
	var why string
	if described.StateReason != nil {
		why = aws.ToString(described.StateReason.Code)
	}
	// A hibernated instance is stopped too. The reason does not always tell: a guest may hibernate itself, and so may Spot.
	mayResume := i.canHibernate || why == "Client.UserInitiatedHibernate" || why == "Server.SpotInstanceShutdown"
	switch state := described.State.Name; {
	case state == types.InstanceStateNameRunning:
		i.power = bmc.On
	case state == types.InstanceStateNamePending:
		i.power = bmc.PoweringOn
	case state == types.InstanceStateNameStopping, state == types.InstanceStateNameShuttingDown:
		i.power = bmc.PoweringOff
	case state == types.InstanceStateNameTerminated, state == types.InstanceStateNameStopped && !mayResume:
		i.power = bmc.Off
	}
	return i
}

func (p *platform) Session(id string) bmc.Session { return &session{platform: p, id: id} }

type session struct {
	platform *platform
	id       string
	// last is the instance as Read has just found it, or zero.
	last instance
}

func (s *session) Read(ctx context.Context) (_ bmc.Reading, err error) {
	var found bool
	switch s.last, found, err = s.platform.reads.Get(ctx, s.id); {
	case err != nil:
		return bmc.Reading{Power: bmc.Unknown}, err
	case !found:
		return bmc.Reading{Power: bmc.Unknown}, bmc.Fail(bmc.MachineNotFound,
			"AWS has no such instance in this region and account. That does not show that it is off.")
	default:
		return bmc.Reading{InstanceID: s.id, Power: s.last.power}, nil
	}
}

// mayStop fails with CannotPowerOff if a stop would do harm or prove nothing, and with another cause if that is unknown.
func (s *session) mayStop(ctx context.Context) error {
	if s.last == (instance{}) {
		if _, err := s.Read(ctx); err != nil {
			return err
		}
	}
	const remedy = "Set powerOff: false for this node."
	switch hasStore, err := s.platform.hasInstanceStore(ctx, s.last.kind); {
	case err != nil:
		return err
	case hasStore:
		return bmc.Fail(bmc.CannotPowerOff, "The instance has an instance store, which a stop would erase. "+remedy)
	case s.last.canHibernate:
		return bmc.Fail(bmc.CannotPowerOff, "The instance can hibernate, so its being stopped would prove nothing. "+remedy)
	case s.last.spot:
		return bmc.Fail(bmc.CannotPowerOff, "The instance is a Spot Instance, which as a rule cannot be stopped. "+remedy)
	default:
		return nil
	}
}

// hasInstanceStore goes by the type, since an instance's description does not show such volumes. If in doubt it says yes.
func (p *platform) hasInstanceStore(ctx context.Context, kind types.InstanceType) (bool, error) {
	p.mu.Lock()
	hasStore, known := p.hasStore[kind]
	p.mu.Unlock()
	if known {
		return hasStore, nil
	}
	answer, err := p.describeTypes(ctx, &ec2.DescribeInstanceTypesInput{InstanceTypes: []types.InstanceType{kind}})
	if err != nil {
		return true, explain(ctx, err, "DescribeInstanceTypes")
	}
	described := answer.InstanceTypes
	hasStore = len(described) != 1 || ptr.Deref(described[0].InstanceStorageSupported, true)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hasStore[kind] = hasStore
	return hasStore, nil
}

func (s *session) Check(ctx context.Context) error {
	switch err := s.stop(ctx, true); bmc.CauseOf(err) {
	case bmc.CannotPowerOff, bmc.Unauthorized:
		return bmc.Fail(bmc.CannotPowerOff, "%v", err)
	default:
		// That includes the error by which EC2 says that a dry run would have succeeded.
		return nil
	}
}

func (s *session) PowerOff(ctx context.Context) error { return s.stop(ctx, false) }

func (s *session) stop(ctx context.Context, dryRun bool) error {
	if err := s.mayStop(ctx); err != nil {
		return err
	}
	// With Force alone, EC2 would first wait minutes for the guest to shut down.
	_, err := s.platform.stop(ctx, &ec2.StopInstancesInput{
		InstanceIds: []string{s.id}, Force: new(true), SkipOsShutdown: new(true), DryRun: &dryRun,
	})
	return explain(ctx, err, "StopInstances")
}

func (s *session) PowerOn(ctx context.Context) error {
	_, err := s.platform.start(ctx, &ec2.StartInstancesInput{InstanceIds: []string{s.id}})
	return explain(ctx, err, "StartInstances")
}

func (s *session) Close() {}
