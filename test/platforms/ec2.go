package platforms

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/cluster/binaries"
	"github.com/unmoor-io/unmoor/test/cluster/process"
)

const (
	region = "eu-west-1"
	// EC2Address is the region as a FenceDeviceSet names it. That of an instance has a slash and its ID after it.
	EC2Address = "aws://" + region
)

var motoListens = regexp.MustCompile(`Running on (http://127\.0\.0\.1:\d+)`)

// EC2 is moto, behind a proxy that watches and can disturb what clients ask.
type EC2 struct {
	// URL is the proxy's.
	URL string

	observer
	moto      *process.Process
	motoURL   string
	removeDir func() error
	proxy     *http.Server
	// client goes around the proxy.
	client *ec2.Client
	// switching keeps clients from seeing a new state before OnChange has.
	switching sync.RWMutex
	tamper    atomic.Pointer[Tamper]
}

// StartEC2 listens on a local address, such as 127.0.0.1:0. It fails with binaries.ErrNoMoto if moto cannot be had.
func StartEC2(ctx context.Context, listen string, progress io.Writer) (_ *EC2, err error) {
	program, err := binaries.FindMoto(ctx, progress)
	if err != nil {
		return nil, err
	}
	dir, remove, err := process.TempDir("unmoor-moto")
	if err != nil {
		return nil, err
	}
	e := &EC2{removeDir: remove}
	e.proxy = &http.Server{Handler: http.HandlerFunc(e.serve), ReadHeaderTimeout: time.Minute}
	defer func() {
		if err != nil {
			err = errors.Join(err, e.Close())
		}
	}()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", listen)
	if err != nil {
		return nil, err
	}
	e.URL = "http://" + listener.Addr().String()
	if err := e.startMoto(ctx, program, dir); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	go func() { _ = e.proxy.Serve(listener) }()
	// Moto loads its EC2 on the first request, which takes longer than a client would wait.
	if _, err := e.client.DescribeInstances(ctx, &ec2.DescribeInstancesInput{}); err != nil {
		return nil, fmt.Errorf("%w; moto's log ends:\n%s", err, e.moto.LogTail())
	}
	return e, nil
}

func (e *EC2) startMoto(ctx context.Context, program, dir string) (err error) {
	cmd := exec.CommandContext(context.WithoutCancel(ctx), program, "--host", "127.0.0.1", "--port", "0")
	// It inherits nothing that could lead it to a real account.
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "MOTO_EC2_LOAD_DEFAULT_AMIS=false", "PYTHONWARNINGS=ignore"}
	for name, value := range e.Environment() {
		// Python's SDK would look for a profile with an empty name.
		if value != "" {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	if e.moto, err = process.Start(cmd, filepath.Join(dir, "moto.log")); err != nil {
		return err
	}
	err = await.Eventually(ctx, 2*time.Minute, "moto to listen", func(context.Context) error {
		found := motoListens.FindStringSubmatch(e.moto.LogTail())
		if found == nil {
			return cmp.Or(e.moto.Err(), errors.New("it does not"))
		}
		e.motoURL = found[1]
		return nil
	})
	e.client = ec2.New(ec2.Options{
		Region: region, BaseEndpoint: &e.motoURL, Credentials: credentials.NewStaticCredentialsProvider(Username, Password, ""),
	})
	return err
}

// Close stops moto, and removes its files.
func (e *EC2) Close() error {
	if e.moto != nil {
		e.moto.Kill()
	}
	return errors.Join(e.proxy.Close(), e.removeDir())
}

// Environment sends AWS's SDK to this simulator, and keeps it from the machine's own identity and from the metadata address.
// It must be set in any process that is given an aws:// address.
func (e *EC2) Environment() map[string]string {
	return map[string]string{
		"AWS_ENDPOINT_URL": e.URL, "AWS_ENDPOINT_URL_EC2": e.URL, "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "false",
		"AWS_ACCESS_KEY_ID": Username, "AWS_SECRET_ACCESS_KEY": Password, "AWS_SESSION_TOKEN": "",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_PROFILE": "", "AWS_DEFAULT_PROFILE": "",
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_DEFAULTS_MODE": "standard",
	}
}

// Instance is what to launch. The zero value has no instance store, and can be stopped.
type Instance struct {
	Type              types.InstanceType
	Hibernation, Spot bool
}

// Launch returns the IDs of new instances that are running.
func (e *EC2) Launch(ctx context.Context, like Instance, count int32) (ids []string, _ error) {
	request := &ec2.RunInstancesInput{
		ImageId: new("ami-12345678"), InstanceType: cmp.Or(like.Type, types.InstanceTypeM5Large), MinCount: &count, MaxCount: &count,
		HibernationOptions: &types.HibernationOptionsRequest{Configured: &like.Hibernation},
	}
	if like.Spot {
		request.InstanceMarketOptions = &types.InstanceMarketOptionsRequest{MarketType: types.MarketTypeSpot}
	}
	launched, err := e.client.RunInstances(ctx, request)
	if err != nil {
		return nil, err
	}
	for _, instance := range launched.Instances {
		ids = append(ids, aws.ToString(instance.InstanceId))
	}
	return ids, nil
}

// ProviderID returns what the Node of an instance has in its spec.
func ProviderID(id string) string { return fmt.Sprintf("aws:///%sa/%s", region, id) }

// Switch acts as an administrator would. Suspended hibernates, which moto reports as it does any stop.
func (e *EC2) Switch(ctx context.Context, id string, to State) (err error) {
	e.switching.Lock()
	defer e.switching.Unlock()
	switch ids := []string{id}; to {
	case Running:
		_, err = e.client.StartInstances(ctx, &ec2.StartInstancesInput{InstanceIds: ids})
	case Stopped, Suspended:
		_, err = e.client.StopInstances(ctx, &ec2.StopInstancesInput{InstanceIds: ids, Hibernate: new(to == Suspended)})
	case Terminated:
		_, err = e.client.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: ids})
	}
	if err == nil {
		e.changed(id, to)
	}
	return err
}

// RedirectProcess sets Environment in this process for good, since an aws:// address may outlast the test that made it.
func (e *EC2) RedirectProcess() (err error) {
	for name, value := range e.Environment() {
		err = errors.Join(err, os.Setenv(name, value))
	}
	return err
}
