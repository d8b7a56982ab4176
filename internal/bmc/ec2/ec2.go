// Package ec2 reads and stops the instances of one AWS region.
package ec2

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"

	"github.com/unmoor-io/unmoor/internal/bmc"
)

// These are the most that EC2 allows.
const (
	pageSize     = 1000
	filterValues = 200
)

// operation is a method of the SDK's client. If the client itself were kept, the linker would keep all its hundreds of methods.
type operation[In, Out any] func(context.Context, *In, ...func(*ec2.Options)) (*Out, error)

type platform struct {
	identity      aws.CredentialsProvider
	describe      operation[ec2.DescribeInstancesInput, ec2.DescribeInstancesOutput]
	describeTypes operation[ec2.DescribeInstanceTypesInput, ec2.DescribeInstanceTypesOutput]
	stop          operation[ec2.StopInstancesInput, ec2.StopInstancesOutput]
	start         operation[ec2.StartInstancesInput, ec2.StartInstancesOutput]
	reads         bmc.Batcher[instance]

	mu sync.Mutex
	// launched holds the latest start that has been seen of each instance.
	launched map[string]time.Time
	// hasStore says which instance types have an instance store.
	hasStore map[types.InstanceType]bool
}

// Open sends no request. With no user name, it takes the identity that the SDK finds in its environment.
func Open(ctx context.Context, c bmc.Config) (bmc.Platform, error) {
	// HTTP/2 would keep the connection of a command that has been given up, and might still deliver that.
	httpClient := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		t.DialContext, t.ForceAttemptHTTP2 = bmc.DialTCP, false
	})
	options := []func(*config.LoadOptions) error{
		config.WithRegion(c.Address.Host()), config.WithHTTPClient(httpClient), config.WithLogger(logging.Nop{}),
		// The caller asks again when it wants to, and a command must not be repeated after it has stopped being wanted.
		config.WithRetryer(func() aws.Retryer { return aws.NopRetryer{} }),
	}
	if c.Username != "" {
		options = append(options, config.WithCredentialsProvider(credentials.NewStaticCredentialsProvider(c.Username, c.Password, "")))
	}
	loaded, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return nil, bmc.Fail(bmc.DeviceError, "The manager's AWS configuration cannot be read: %.160q.", err)
	}
	client := ec2.NewFromConfig(loaded)
	p := &platform{
		identity: loaded.Credentials,
		describe: client.DescribeInstances, describeTypes: client.DescribeInstanceTypes, stop: client.StopInstances, start: client.StartInstances,
		launched: map[string]time.Time{}, hasStore: map[types.InstanceType]bool{},
	}
	p.reads.Fetch = p.fetch
	return p, nil
}

func (p *platform) Close() {}

func (p *platform) List(ctx context.Context) (map[string]bmc.Reading, error) {
	instances := map[string]instance{}
	if err := p.describeInto(ctx, instances, "instance-state-name", "pending", "running", "stopping", "stopped"); err != nil {
		return nil, err
	}
	machines := make(map[string]bmc.Reading, len(instances))
	for id, i := range instances {
		machines[id] = bmc.Reading{InstanceID: id, Power: bmc.OnIf(i.power == bmc.On)}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	// Instances come and go, and one that is terminated cannot start again.
	maps.DeleteFunc(p.launched, func(id string, at time.Time) bool { return machines[id].InstanceID == "" && time.Since(at) > time.Hour })
	return machines, nil
}

// fetch uses a filter, since one unknown ID in the request's own list would fail it for all.
func (p *platform) fetch(ctx context.Context, ids []string) (map[string]instance, error) {
	instances := map[string]instance{}
	for some := range slices.Chunk(ids, filterValues) {
		if err := p.describeInto(ctx, instances, "instance-id", some...); err != nil {
			return nil, err
		}
	}
	return instances, nil
}

func (p *platform) describeInto(ctx context.Context, instances map[string]instance, filter string, values ...string) error {
	// The SDK's error for a missing identity has no type to tell it by.
	if _, err := p.identity.Retrieve(ctx); err != nil {
		return bmc.Fail(bmc.Unreachable, "The manager cannot get an AWS identity. Give its service account a role, or name a Secret with a key.")
	}
	request := &ec2.DescribeInstancesInput{Filters: []types.Filter{{Name: &filter, Values: values}}, MaxResults: aws.Int32(pageSize)}
	for {
		page, err := p.describe(ctx, request)
		if err != nil {
			return explain(ctx, err, "DescribeInstances")
		}
		for _, reservation := range page.Reservations {
			for _, described := range reservation.Instances {
				instances[aws.ToString(described.InstanceId)] = instanceOf(described, p.isOutdated(described))
			}
		}
		if request.NextToken = page.NextToken; aws.ToString(page.NextToken) == "" {
			return nil
		}
	}
}

// isOutdated reports an answer from before the instance's last known start. EC2's answers are only eventually consistent.
func (p *platform) isOutdated(described types.Instance) bool {
	id, launched := aws.ToString(described.InstanceId), aws.ToTime(described.LaunchTime)
	p.mu.Lock()
	defer p.mu.Unlock()
	if launched.Before(p.launched[id]) {
		return true
	}
	p.launched[id] = launched
	return false
}

func codeOf(err error) string {
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		return answer.ErrorCode()
	}
	return ""
}

func explain(ctx context.Context, err error, action string) error {
	switch code := codeOf(err); code {
	case "":
		return bmc.Explain(ctx, err)
	case "AuthFailure", "InvalidClientTokenId", "SignatureDoesNotMatch":
		return bmc.Fail(bmc.Unauthorized, "AWS refused the credentials (%s).", code)
	case "UnauthorizedOperation":
		return bmc.Fail(bmc.Unauthorized, "The identity lacks the permission ec2:%s.", action)
	default:
		return bmc.Fail(bmc.DeviceError, "AWS answered %s with the error %.100q.", action, code)
	}
}
